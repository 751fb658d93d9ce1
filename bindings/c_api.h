// Phasor for C, and for any language that can call C.
//
//   phasor_graph* graph;
//   phasor_error* error = phasor_graph_load("model.onnx", &graph);
//   if (error) ... phasor_error_message(error) ... phasor_error_free(error);
//
//   phasor_session* session;
//   error = phasor_session_new(graph, 1, 0, &session);
//   phasor_tensor x = {"x", PHASOR_FLOAT32, 1, (int64_t[]){256}, samples};
//   phasor_tensor y = {"y", PHASOR_FLOAT32, 1, (int64_t[]){256}, filtered};
//   phasor_stream* stream;
//   error = phasor_session_prepare(session, &x, 1, &y.name, 1, NULL, 0, &stream);
//   error = phasor_stream_step(stream, &x, 1, &y, 1);
//
// A function that can fail returns NULL or an error, which the caller frees; after an error the
// handle that it was to make is NULL. Handles may be freed in any order, and freeing NULL does
// nothing. The layout of each struct and the value of each constant here never change.

#ifndef PHASOR_BINDINGS_C_API_H_
#define PHASOR_BINDINGS_C_API_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Errors

typedef struct phasor_error phasor_error;

// The canonical status codes, as in Abseil and gRPC. These are the ones that callers can act on.
enum {
  PHASOR_INVALID_ARGUMENT = 3,
  PHASOR_NOT_FOUND = 5,
  PHASOR_RESOURCE_EXHAUSTED = 8,
  PHASOR_FAILED_PRECONDITION = 9,
  PHASOR_UNIMPLEMENTED = 12,
  PHASOR_DATA_LOSS = 15,
};

// 0 and "" for NULL. The message lives as long as the error.
int32_t phasor_error_code(const phasor_error* error);
const char* phasor_error_message(const phasor_error* error);
void phasor_error_free(phasor_error* error);

// Tensors

enum {
  PHASOR_BOOL = 0,  // one byte, of which any but 0 is true
  PHASOR_INT8 = 1,
  PHASOR_INT16 = 2,
  PHASOR_INT32 = 3,
  PHASOR_INT64 = 4,
  PHASOR_UINT8 = 5,
  PHASOR_UINT16 = 6,
  PHASOR_UINT32 = 7,
  PHASOR_UINT64 = 8,
  PHASOR_FLOAT16 = 9,
  PHASOR_BFLOAT16 = 10,
  PHASOR_FLOAT32 = 11,
  PHASOR_FLOAT64 = 12,
  PHASOR_COMPLEX64 = 13,  // the real and the imaginary part, side by side
  PHASOR_COMPLEX128 = 14,
};

// A dense, row-major array, which owns nothing. One that only describes a value has no data, and
// has -1 for each size that is unknown, or for its rank.
typedef struct phasor_tensor {
  const char* name;
  int32_t dtype;
  int32_t rank;
  const int64_t* dims;
  void* data;
} phasor_tensor;

// The size of its data in bytes, or -1 unless its type and its whole shape are valid and known.
int64_t phasor_tensor_bytes(const phasor_tensor* tensor);

// Graphs. Any number of threads may use one at once.

typedef struct phasor_graph phasor_graph;

// Reads Phasor's own files, ONNX models and TensorFlow frozen graphs.
phasor_error* phasor_graph_load(const char* path, phasor_graph** graph);
// `bytes` need not outlive the call.
phasor_error* phasor_graph_load_bytes(const void* bytes, size_t size, phasor_graph** graph);
// Arrays of `*count` descriptions, which live as long as the handle.
const phasor_tensor* phasor_graph_inputs(const phasor_graph* graph, size_t* count);
const phasor_tensor* phasor_graph_outputs(const phasor_graph* graph, size_t* count);
void phasor_graph_free(phasor_graph* graph);

// Sessions. Any number of threads may use one at once.

typedef struct phasor_session phasor_session;
typedef struct phasor_results phasor_results;

enum {
  PHASOR_FLUSH_SUBNORMALS = 1,   // treats subnormal floats as zero during a run
  PHASOR_BFLOAT16_PRODUCTS = 2,  // multiplies float32 matrices in bfloat16, where that is faster
};

// A run uses at most `num_threads`; 0 means all cores. `flags` is 0, or any of the above or-ed.
phasor_error* phasor_session_new(const phasor_graph* graph, int32_t num_threads, uint32_t flags,
                                 phasor_session** session);
void phasor_session_free(phasor_session* session);

// Runs on feeds of any shapes, which it matches by name, into memory that it allocates.
phasor_error* phasor_session_run(const phasor_session* session, const phasor_tensor* feeds,
                                 size_t num_feeds, const char* const* fetches, size_t num_fetches,
                                 phasor_results** results);
// One tensor for each fetch. They live as long as the handle.
const phasor_tensor* phasor_results_tensors(const phasor_results* results, size_t* count);
void phasor_results_free(phasor_results* results);

// Streams: runs of fixed shapes into the caller's buffers. Each serves one thread at a time.

typedef struct phasor_stream phasor_stream;

// A value that is carried from an output of each step to an input of the next.
typedef struct phasor_state {
  const char* input;
  const char* output;
  const phasor_tensor* initial;  // copied; NULL for zeros
} phasor_state;

// Plans for the names and shapes of `feeds`, whose data is not read. With no states, each step is
// an independent run.
phasor_error* phasor_session_prepare(const phasor_session* session, const phasor_tensor* feeds,
                                     size_t num_feeds, const char* const* fetches,
                                     size_t num_fetches, const phasor_state* states,
                                     size_t num_states, phasor_stream** stream);
// A description of each fetch, to copy and give data to. They live as long as the handle.
const phasor_tensor* phasor_stream_outputs(const phasor_stream* stream, size_t* count);

// Tensors come in the order in which they were prepared, and a name may be NULL. No output may
// overlap another tensor. A step that fails leaves the states as they were.
phasor_error* phasor_stream_step(phasor_stream* stream, const phasor_tensor* inputs,
                                 size_t num_inputs, const phasor_tensor* outputs,
                                 size_t num_outputs);
// NULL if a step makes no allocation, lock or system call unless it fails. Otherwise, why not.
phasor_error* phasor_stream_real_time(const phasor_stream* stream);
// Goes back to the initial states.
void phasor_stream_reset(phasor_stream* stream);
// Another stream, at the initial states, that shares the plan and weights of `model`.
phasor_error* phasor_stream_new_like(const phasor_stream* model, phasor_stream** stream);
void phasor_stream_free(phasor_stream* stream);

#ifdef __cplusplus
}
#endif

#endif  // PHASOR_BINDINGS_C_API_H_
