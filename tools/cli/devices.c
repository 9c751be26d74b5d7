// tgjit devices: what programs can run on.
#include "commands.h"
#include "terminal.h"
#include "tgjit/device.h"

void command_devices(const Options *options) {
  (void)options;
  tg_error error;
  int usual = tg_device_find(NULL, NULL);
  for (int i = 0; tg_device_name(i); i++)
    say("%-10s%s%s", tg_device_name(i), tg_device_description(i), i == usual ? " (default)" : "");
  if (tg_device_find("opencl", &error) < 0 || tg_device_find(NULL, &error) < 0) say("%s", error.message);
}
