// Loads a graph from JSON, which builds each of its layers, and writes it out again.
#include "library.h"
#include "tgjit/tgjit.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  limit_allocations();
  tg_context *context = tg_context_new(NULL);
  tg_error error = {0};
  tg_model *model = tg_json_load(context, file_of(bytes, count), &error);
  char *text =
      model ? tg_display(tg_model_outputs(model), tg_model_output_count(model), TG_FORMAT_JSON, NULL, &error)
            : NULL;
  if (!text) require_refusal(&error);
  tg_text_free(text);
  tg_context_free(context);
  return 0;
}
