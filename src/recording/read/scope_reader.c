#include "recording/read/scope_reader.h"

#include "base/text.h"
#include "model/filter.h"
#include "scopelog/lines.h"

static int id_in(const struct json_value *line, const char *key)
{
    return (int)CLAMP(member_integer(line, key), 0, PID_LIMIT);
}

static int64_t measure_in(const struct json_value *object, const char *key)
{
    return is_present(member_value(object, key)) ? member_integer(object, key) : -1;
}

/* "(128,1,1)" */
static void read_extent(const char *text, uint32_t sizes[3])
{
    for (int i = 0; i < 3 && *text; i++) {
        char *rest;
        sizes[i] = (uint32_t)strtoul(text + 1, &rest, 10);
        text = rest;
    }
}

static gpuwhy_kernel kernel_in(const struct json_value *line)
{
    gpuwhy_kernel kernel = gpuwhy_unknown_kernel();
    kernel.error = member_text(line, "cuda_error");
    kernel.num_regs = measure_in(line, "num_regs");
    kernel.device.id = measure_in(member_item(line, "devices", 0), "id");
    read_extent(member_text(line, "grid"), kernel.grid);
    read_extent(member_text(line, "block"), kernel.block);
    return kernel;
}

void scope_line_take(struct scope_events *events, const struct json_value *line, int64_t time_ns)
{
    const char *type = member_text(line, "type");
    enum scopelog_kind kind = 0;
    while (kind < SCOPELOG_KIND_COUNT && strcmp(scopelog_kind_name((int)kind), type) != 0)
        kind++;
    if (kind == SCOPELOG_KIND_COUNT)
        return;
    int64_t start_ns = member_integer(line, "ts_start_ns");
    gpuwhy_kernel kernel;
    struct scopelog_event event = {
        .kind = kind,
        .pid = id_in(line, "pid"),
        .tid = id_in(line, "tid"),
        .id = (uint64_t)member_integer(line, "scope_id"),
        .start_ns = start_ns > 0 ? MIN(start_ns, time_ns) : time_ns,
        .time_ns = time_ns,
        .amount = (uint64_t)MAX(member_integer(line, "lost_events"), 0),
        .app = member_text(line, "app"),
        .name = member_text(line, "name"),
        .tag = member_text(line, "tag"),
    };
    /* gpufl's own lines name no thread and have no id. */
    event.tid = event.tid ? event.tid : event.pid;
    event.id = event.id ? event.id : text_hash(TEXT_HASH_SEED, event.name);
    if (kind == SCOPELOG_KERNEL) {
        kernel = kernel_in(line);
        event.kernel = &kernel;
    }
    scope_events_add(events, &event);
}
