#include "scopelog/lines.h"

/* Enough for all of a line, or of a device, but its texts. */
enum {
    SCOPELOG_FIXED_BYTES = 1024
};

SCOPELOG_API const char *scopelog_log_name(int log)
{
    static const char *const names[SCOPELOG_LOG_COUNT] = {"scope", "kernel", "system"};
    return names[log];
}

SCOPELOG_API const char *scopelog_kind_name(int kind)
{
    static const char *const names[SCOPELOG_KIND_COUNT] = {
        "init",   "scope_begin",   "scope_sample", "scope_end", "scope_unfinished",
        "kernel", "system_sample", "overflow",     "shutdown"};
    return names[kind];
}

SCOPELOG_API bool scopelog_belongs_in(enum scopelog_kind kind, int log)
{
    if (kind == SCOPELOG_INIT || kind == SCOPELOG_SHUTDOWN)
        return true;
    if (kind == SCOPELOG_OVERFLOW)
        return log != SCOPELOG_SYSTEM_LOG;
    if (kind == SCOPELOG_KERNEL)
        return log == SCOPELOG_KERNEL_LOG;
    return log == (kind == SCOPELOG_SYSTEM_SAMPLE ? SCOPELOG_SYSTEM_LOG : SCOPELOG_SCOPE_LOG);
}

/* Gives where to go on writing, or NULL. The functions below then need no checks. */
static inline char *scopelog_reserve(struct scopelog_text *text, size_t more)
{
    if (text->length + more > text->room) {
        size_t room = 2 * (text->length + more);
        char *grown = (char *)realloc(text->data, room);
        text->has_failed = text->has_failed || !grown;
        if (!grown)
            return NULL;
        text->data = grown;
        text->room = room;
    }
    return text->data + text->length;
}

static inline char *scopelog_bytes(char *at, const char *bytes, size_t length)
{
    return (char *)memcpy(at, bytes, length) + length;
}

static inline char *scopelog_plain(char *at, const char *text)
{
    return scopelog_bytes(at, text, strlen(text));
}

/* `before` is the key with its punctuation. */
static inline char *scopelog_number(char *at, const char *before, int64_t number)
{
    char digits[20];
    size_t first = sizeof digits;
    at = scopelog_plain(at, before);
    if (number < 0)
        return scopelog_plain(at, "null");
    uint64_t rest = (uint64_t)number;
    do
        digits[--first] = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    return scopelog_bytes(at, digits + first, sizeof digits - first);
}

/* Of the character that starts here with a byte past ASCII; 0 unless it is valid UTF-8. */
static inline size_t scopelog_character_length(const unsigned char *text)
{
    size_t length = text[0] < 0xc2 || text[0] > 0xf4 ? 0
                    : text[0] < 0xe0                 ? 2
                    : text[0] < 0xf0                 ? 3
                                                     : 4;
    unsigned lowest = text[0] == 0xe0 ? 0xa0 : text[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = text[0] == 0xed ? 0x9f : text[0] == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++, lowest = 0x80, highest = 0xbf)
        if (text[i] < lowest || text[i] > highest)
            return 0;
    return length;
}

/* Takes up to six bytes for each. */
static inline char *scopelog_string(char *at, const char *before, const char *text)
{
    at = scopelog_plain(at, before);
    *at++ = '"';
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        size_t length = *next < 0x80 ? 1 : scopelog_character_length(next);
        if (length == 0) {
            at = scopelog_plain(at, "\\ufffd");
        } else if (length > 1) {
            at = scopelog_bytes(at, (const char *)next, length);
            next += length - 1;
        } else if (*next < ' ' || *next == 0x7f) {
            at = scopelog_plain(at, "\\u00");
            *at++ = (char)('0' + (*next >> 4));
            *at++ = "0123456789abcdef"[*next & 15];
        } else {
            if (*next == '"' || *next == '\\')
                *at++ = '\\';
            *at++ = (char)*next;
        }
    }
    *at++ = '"';
    return at;
}

static inline char *scopelog_string_or_null(char *at, const char *before, const char *text)
{
    return *text ? scopelog_string(at, before, text) : scopelog_number(at, before, -1);
}

static inline size_t scopelog_device_bytes(const gpuwhy_device *device)
{
    return SCOPELOG_FIXED_BYTES + 6 * (sizeof device->name + sizeof device->uuid);
}

static inline char *scopelog_identity(char *at, const gpuwhy_device *device)
{
    at = scopelog_number(at, "{\"id\":", device->id);
    at = scopelog_string_or_null(at, ",\"name\":", device->name);
    at = scopelog_string_or_null(at, ",\"uuid\":", device->uuid);
    return scopelog_number(at, ",\"pci_bus\":", device->pci_bus);
}

SCOPELOG_API void scopelog_write_devices(struct scopelog_text *out, const gpuwhy_device *devices,
                                         size_t count)
{
    out->length = 0;
    char *at = count > 0 ? scopelog_reserve(out, count * scopelog_device_bytes(devices)) : NULL;
    if (!at)
        return;
    for (const gpuwhy_device *device = devices; device < devices + count; device++) {
        at = scopelog_identity(scopelog_plain(at, device > devices ? "," : ""), device);
        at = scopelog_number(at, ",\"used_mib\":", device->used_mib);
        at = scopelog_number(at, ",\"free_mib\":", device->free_mib);
        at = scopelog_number(at, ",\"total_mib\":", device->total_mib);
        at = scopelog_number(at, ",\"util_gpu\":", device->util_gpu);
        at = scopelog_number(at, ",\"util_mem\":", device->util_mem);
        at = scopelog_number(at, ",\"temp_c\":", device->temp_c);
        at = scopelog_number(at, ",\"power_mw\":", device->power_mw);
        at = scopelog_number(at, ",\"clk_gfx\":", device->clk_gfx);
        at = scopelog_number(at, ",\"clk_sm\":", device->clk_sm);
        at = scopelog_number(at, ",\"clk_mem\":", device->clk_mem);
        *at++ = '}';
    }
    out->length = (size_t)(at - out->data);
}

static inline char *scopelog_span(char *at, const struct scopelog_event *event, int64_t anchor_ns)
{
    at = scopelog_number(at, ",\"ts_start_ns\":", event->start_ns + anchor_ns);
    at = scopelog_number(at, ",\"ts_end_ns\":", event->time_ns + anchor_ns);
    return scopelog_number(at, ",\"duration_ns\":", event->time_ns - event->start_ns);
}

static inline char *scopelog_tag(char *at, const struct scopelog_event *event)
{
    return *event->tag ? scopelog_string(at, ",\"tag\":", event->tag) : at;
}

/* Zeros stand for sizes that the runtime chose itself. */
static inline char *scopelog_extent(char *at, const char *before, const uint32_t sizes[3])
{
    if (sizes[0] == 0 && sizes[1] == 0 && sizes[2] == 0)
        return scopelog_number(at, before, -1);
    at = scopelog_number(scopelog_plain(at, before), "\"(", sizes[0]);
    at = scopelog_number(at, ",", sizes[1]);
    return scopelog_plain(scopelog_number(at, ",", sizes[2]), ")\"");
}

static inline char *scopelog_kernel(char *at, const struct scopelog_event *event, int64_t anchor_ns)
{
    const gpuwhy_kernel *kernel = event->kernel;
    at = scopelog_plain(at, ",\"devices\":[");
    if (kernel->device.id >= 0) {
        at = scopelog_identity(at, &kernel->device);
        at = scopelog_plain(scopelog_number(at, ",\"total_mib\":", kernel->device.total_mib), "}");
    }
    at = scopelog_span(scopelog_string(at, "],\"name\":", event->name), event, anchor_ns);
    at = scopelog_extent(at, ",\"grid\":", kernel->grid);
    at = scopelog_extent(at, ",\"block\":", kernel->block);
    at = scopelog_number(at, ",\"dyn_shared_bytes\":", kernel->dyn_shared_bytes);
    at = scopelog_number(at, ",\"num_regs\":", kernel->num_regs);
    at = scopelog_number(at, ",\"static_shared_bytes\":", kernel->static_shared_bytes);
    at = scopelog_number(at, ",\"local_bytes\":", kernel->local_bytes);
    at = scopelog_number(at, ",\"const_bytes\":", kernel->const_bytes);
    return scopelog_string_or_null(scopelog_tag(at, event), ",\"cuda_error\":", kernel->error);
}

static inline char *scopelog_shared_devices(char *at, const struct scopelog_text *devices)
{
    at = scopelog_plain(at, ",\"devices\":[");
    if (devices->length > 0)
        at = scopelog_bytes(at, devices->data, devices->length);
    return scopelog_plain(at, "]");
}

static inline char *scopelog_scope(char *at, const struct scopelog_event *event, int64_t anchor_ns,
                                   const struct scopelog_text *devices)
{
    at = scopelog_tag(scopelog_string(at, ",\"name\":", event->name), event);
    if (event->kind == SCOPELOG_END || event->kind == SCOPELOG_UNFINISHED)
        at = scopelog_span(at, event, anchor_ns);
    else
        at = scopelog_number(at, ",\"ts_ns\":", event->time_ns + anchor_ns);
    at = scopelog_number(scopelog_shared_devices(at, devices), ",\"tid\":", event->tid);
    at = scopelog_number(at, ",\"depth\":", event->depth);
    return scopelog_number(at, ",\"scope_id\":", (int64_t)event->id);
}

SCOPELOG_API void scopelog_write_line(struct scopelog_text *out, const struct scopelog_event *event,
                                      int64_t anchor_ns, const struct scopelog_text *devices)
{
    size_t texts = strlen(event->app) + strlen(event->name) + strlen(event->tag);
    size_t most = SCOPELOG_FIXED_BYTES + 6 * texts + devices->length;
    if (event->kernel)
        most += scopelog_device_bytes(&event->kernel->device) + 6 * strlen(event->kernel->error);
    char *at = scopelog_reserve(out, most);
    if (!at)
        return;
    at = scopelog_string(at, "{\"type\":", scopelog_kind_name((int)event->kind));
    if (event->kind != SCOPELOG_SYSTEM_SAMPLE)
        at = scopelog_number(at, ",\"pid\":", event->pid);
    at = scopelog_string(at, ",\"app\":", event->app);
    if (event->kernel) {
        at = scopelog_kernel(at, event, anchor_ns);
    } else if (event->kind == SCOPELOG_SYSTEM_SAMPLE) {
        at = scopelog_number(at, ",\"name\":\"system\",\"ts_ns\":", event->time_ns + anchor_ns);
        at = scopelog_number(scopelog_shared_devices(at, devices), ",\"pid\":", event->pid);
    } else if (event->kind >= SCOPELOG_BEGIN && event->kind <= SCOPELOG_UNFINISHED) {
        at = scopelog_scope(at, event, anchor_ns, devices);
    } else {
        at = scopelog_number(at, ",\"ts_ns\":", event->time_ns + anchor_ns);
    }
    if (event->kind == SCOPELOG_OVERFLOW)
        at = scopelog_number(at, ",\"lost_events\":", (int64_t)event->amount);
    out->length = (size_t)(scopelog_plain(at, "}\n") - out->data);
}
