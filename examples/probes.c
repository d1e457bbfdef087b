/*
 * A toy inference loop with each kind of probe. Usage: probes [STEPS]
 *
 *     gpuwhy run -- build/examples/probes 2000 &
 *     curl -s http://127.0.0.1:18259/signals
 */
#include <gpuwhy/probe.h>

static void work_for(uint64_t ns)
{
    for (uint64_t end = gpuwhy_now_ns() + ns; gpuwhy_now_ns() < end;)
        continue;
}

int main(int argc, char **argv)
{
    const char *keys[] = {"stage"};
    const char *values[] = {"decode"};
    gpuwhy_probe_entry *step_time =
        gpuwhy_probe_register("demo_step_nanoseconds", GPUWHY_HISTOGRAM, keys, values, 1);
    gpuwhy_probe_entry *layers =
        gpuwhy_probe_register("demo_layers_nanoseconds", GPUWHY_PROFILE, NULL, NULL, 0);
    gpuwhy_probe_entry *tokens =
        gpuwhy_probe_register("demo_tokens", GPUWHY_COUNTER, NULL, NULL, 0);
    gpuwhy_probe_entry *waiting =
        gpuwhy_probe_register("demo_steps_left", GPUWHY_GAUGE, NULL, NULL, 0);
    gpuwhy_profile_frame *attention = gpuwhy_profile_frame_get(layers, "attention");

    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 400; left-- > 0;) {
        uint64_t start = gpuwhy_now_ns();
        work_for(left % 25 == 0 ? 12000000 : 3000000);
        uint64_t middle = gpuwhy_now_ns();
        work_for(1500000);
        uint64_t end = gpuwhy_now_ns();

        gpuwhy_profile_add(attention, middle - start);
        gpuwhy_profile_add_by_name(layers, "mlp", end - middle);
        gpuwhy_record(step_time, end - start);
        gpuwhy_add(tokens, 8);
        gpuwhy_set(waiting, (double)left);
    }
    return 0;
}
