// Stands in for libFuzzer under any compiler: gives the target each file that is named, once.
#include "target.h"

static void replay(const char *path) {
  FILE *file = fopen(path, "rb");
  REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
  long count = ftell(file);
  REQUIRE(count >= 0 && fseek(file, 0, SEEK_SET) == 0);
  uint8_t *bytes = malloc(count ? (size_t)count : 1);
  REQUIRE(bytes && fread(bytes, 1, (size_t)count, file) == (size_t)count);
  fclose(file);
  LLVMFuzzerTestOneInput(bytes, (size_t)count);
  free(bytes);
}

int main(int argument_count, char **arguments) {
  for (int i = 1; i < argument_count; i++) {
    fprintf(stderr, "Running: %s\n", arguments[i]);
    replay(arguments[i]);
  }
  return argument_count < 2;
}
