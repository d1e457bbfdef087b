#include <gpuwhy/probe.h>

gpuwhy_probe_entry *plugin_count(gpuwhy_probe_entry *from_outside);

/* More TLS than dlopen can place statically. */
extern _Thread_local char plugin_scratch[65536];
_Thread_local char plugin_scratch[65536];

gpuwhy_probe_entry *plugin_count(gpuwhy_probe_entry *from_outside)
{
    gpuwhy_add(from_outside, 1);
    gpuwhy_probe_entry *own = gpuwhy_probe_register("from_plugin", GPUWHY_COUNTER, NULL, NULL, 0);
    gpuwhy_add(own, 1);
    return own;
}
