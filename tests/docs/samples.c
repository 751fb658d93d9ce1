// The C samples of the docs, compiled as C, for samples_test.cc.

#include <stdio.h>

#include "phasor/bindings/c_api.h"

#define PAGE(name)
#define EXPECT_OK(error) \
  if ((error) != NULL) return phasor_error_message(error)

// The first error's message, or "".
const char* RunCSamples(void) {
#include "tests/docs/c.inc"
  return "";
}
