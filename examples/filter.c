// Streams raw samples from standard input through a model to standard output, with the C API.
//
//   cc filter.c $(pkg-config --cflags --libs phasor) -o filter
//   ./filter MODEL INPUT OUTPUT [STATE NEXT_STATE]... <noisy.f32 >clean.f32
//
// The model must know the shape of INPUT. A last, partial block is filled up with zeros.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "phasor/bindings/c_api.h"

static void Die(const char* message) {
  fprintf(stderr, "filter: %s\n", message);
  exit(1);
}

static void Check(const phasor_error* error) {
  if (error != NULL) Die(phasor_error_message(error));
}

static phasor_tensor FindInput(const phasor_graph* graph, const char* name) {
  size_t count = 0;
  const phasor_tensor* inputs = phasor_graph_inputs(graph, &count);
  size_t i = 0;
  while (i < count && strcmp(inputs[i].name, name) != 0) ++i;
  if (i == count) Die("the model has no such input");
  return inputs[i];
}

// Gives a described tensor its data, and returns the size of that.
static size_t Allocate(phasor_tensor* tensor) {
  const int64_t bytes = phasor_tensor_bytes(tensor);
  if (bytes <= 0) Die("the input and the output must have fixed shapes that are not empty");
  tensor->data = malloc((size_t)bytes);
  if (tensor->data == NULL) Die("out of memory");
  return (size_t)bytes;
}

int main(int argc, char** argv) {
  if (argc < 4 || argc % 2 != 0) {
    fputs("Usage: filter MODEL INPUT OUTPUT [STATE NEXT_STATE]... <IN >OUT\n", stderr);
    return 2;
  }
  const char* fetch = argv[3];
  const size_t num_states = (size_t)(argc - 4) / 2;
  phasor_state states[num_states + 1];  // an array cannot be empty
  for (size_t i = 0; i < num_states; ++i) {
    states[i] = (phasor_state){.input = argv[4 + 2 * i], .output = argv[5 + 2 * i]};
  }

  phasor_graph* graph = NULL;
  phasor_session* session = NULL;
  phasor_stream* stream = NULL;
  Check(phasor_graph_load(argv[1], &graph));
  Check(phasor_session_new(graph, 1, 0, &session));
  phasor_tensor input = FindInput(graph, argv[2]);
  const size_t input_bytes = Allocate(&input);
  Check(phasor_session_prepare(session, &input, 1, &fetch, 1, states, num_states, &stream));
  phasor_tensor output = phasor_stream_outputs(stream, NULL)[0];
  const size_t output_bytes = Allocate(&output);

  size_t filled = 0;
  while ((filled = fread(input.data, 1, input_bytes, stdin)) > 0) {
    memset((char*)input.data + filled, 0, input_bytes - filled);
    Check(phasor_stream_step(stream, &input, 1, &output, 1));
    if (fwrite(output.data, output_bytes, 1, stdout) != 1 || fflush(stdout) != 0) {
      Die("cannot write the output");
    }
  }
  if (ferror(stdin)) Die("cannot read the input");

  free(input.data);
  free(output.data);
  phasor_stream_free(stream);
  phasor_session_free(session);
  phasor_graph_free(graph);
  return 0;
}
