// The reports on code: each distinct kernel once, and then the routines that they call.
#include "display/inspection.h"
#include "display/text.h"

// Returns the codes, and for each of them the kernels that share it.
static CodeList list_codes(Inspection *inspection, TextList **headings) {
  const Compilation *c = &inspection->compilation;
  CodeList codes = module_codes(&c->module);
  *headings = NEW_ARRAY(c->scratch, TextList, codes.count);
  for (int i = 0; i < c->kernels.count; i++)
    for (const Kernel *kernel = &c->kernels.items[i]; kernel; kernel = kernel->alternative)
      PUSH(c->scratch, &(*headings)[kernel->code->number],
           kernel_heading(inspection, inspection->kernels.items[i]));
  for (int i = c->module.kernels.count; i < codes.count; i++)
    PUSH(c->scratch, &(*headings)[i],
         arena_format(c->scratch, "a routine that products call: %s", codes.items[i]->name));
  return codes;
}

void write_functions(Text *out, Inspection *inspection) {
  TextList *headings = NULL;
  CodeList codes = list_codes(inspection, &headings);
  for (int i = 0; i < codes.count; i++) {
    FOR_EACH (heading, &headings[i]) write_line(out, "%s", *heading);
    ir_print(out, codes.items[i]->function);
  }
}

void report_code(Text *out, Inspection *inspection, CodeFormat format) {
  inspect_through(inspection, PASS_SCHEDULE);
  const Backend *backend = inspection->compilation.backend;
  TextList *headings = NULL;
  CodeList codes = list_codes(inspection, &headings);
  backend->emit(backend, out->arena, &codes, format, 1);
  for (int i = 0; i < codes.count; i++) {
    if (i) text_append(out, "\n");
    FOR_EACH (heading, &headings[i]) write_line(out, "%s %s", backend->comments[format], *heading);
    text_append(out, "%.*s", (int)codes.items[i]->object_bytes, (const char *)codes.items[i]->object);
  }
}
