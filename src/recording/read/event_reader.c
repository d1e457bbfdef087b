#include "recording/read/event_reader.h"

#include "base/clock.h"
#include "base/text.h"
#include "recording/read/freeze_reader.h"

enum {
    NAME_LIMIT = 16384,
    ORIGIN_LIMIT = 1024,
    TARGET_LIMIT = 4096,
    RECORD_LIMIT = 65536,
};

static int small_integer(const struct json_value *object, const char *key)
{
    return json_as_small(json_member(object, key));
}

/* Origins are shared and kept to the end, since devices only point to them. */
static const struct origin *keep_origin(struct event_state *state,
                                        const struct json_value *described)
{
    struct origin origin = {member_text(described, "source"),
                            value_kind_named(member_text(described, "kind")),
                            json_as_small(member_item(described, "window_ms", 0)),
                            json_as_small(member_item(described, "window_ms", 1))};
    ARRAY_EACH (known, &state->origins)
        if (strcmp((*known)->source, origin.source) == 0 && (*known)->kind == origin.kind &&
            (*known)->longest_window_ms == origin.longest_window_ms)
            return *known;

    size_t length = strnlen(origin.source, 200);
    bool has_room = length > 0 && state->origins.count < ORIGIN_LIMIT &&
                    ARRAY_RESERVE(&state->origins, state->origins.count + 1);
    struct origin *kept = has_room ? calloc(1, sizeof *kept + length + 1) : NULL;
    if (kept) {
        *kept = origin;
        kept->source = memcpy(kept + 1, origin.source, length);
        state->origins.items[state->origins.count++] = kept;
    }
    return kept;
}

static void take_device(struct event_state *state, const struct json_value *described)
{
    int index = small_integer(described, "gpu_index");
    struct device *device = NULL;
    ARRAY_EACH (known, &state->info->devices)
        if (known->index == index)
            device = known;
    if (index >= GPU_LIMIT || (!device && !(device = ARRAY_PUSH(&state->info->devices))))
        return;
    *device = (struct device){.index = index, .vendor = ""};
    TEXT_COPY(device->backend, member_text(described, "backend"));
    TEXT_COPY(device->name, member_text(described, "name"));
    TEXT_COPY(device->driver, member_text(described, "driver"));
    TEXT_COPY(device->driver_version, member_text(described, "driver_version"));
    TEXT_COPY(device->pci_address, member_text(described, "pci_address"));
    TEXT_COPY(device->uuid, member_text(described, "uuid"));
    device->mig_enabled = is_present(member_value(described, "mig_instances"));
    device->mig_instances = small_integer(described, "mig_instances");
    for (enum gpu_metric metric = 0; metric < GPU_METRIC_COUNT; metric++)
        device->origins[metric] = keep_origin(
            state, member_object(member_object(described, "sources"), metric_of_gpu(metric)->name));
}

static const char *replace(char **kept, const char *text)
{
    free(*kept);
    return *kept = *text ? strdup(text) : NULL;
}

/* Recorders that write different tables may run side by side, and then make one run. */
static bool takes_over(struct event_state *state, const struct json_value *header)
{
    bool writes[TABLE_COUNT] = {0};
    bool overlaps = false;
    bool any_writing = false;
    for (int table = 0; table < TABLE_COUNT; table++) {
        MEMBER_EACH (name, header, "tables")
            writes[table] |= strcmp(json_as_text(name), tables[table].name) == 0;
        overlaps |= writes[table] && state->is_writing[table];
        any_writing |= state->is_writing[table];
    }
    for (int table = 0; table < TABLE_COUNT; table++)
        state->is_writing[table] = writes[table] || (!overlaps && state->is_writing[table]);
    return overlaps || !any_writing;
}

/* The first recordings do not say, and the same anchor alone proves nothing. */
static bool goes_on(struct event_state *state, const struct json_value *header)
{
    const struct run_record *before =
        state->records.count ? &state->records.items[state->records.count - 1] : NULL;
    bool is_same =
        state->is_in_new_part && (json_member(header, "continued")
                                      ? member_is_true(header, "continued")
                                      : member_integer(header, "anchor_ns") == state->anchor_ns &&
                                            member_integer(header, "time_ns") >= state->last_ns &&
                                            !(before && before->has_command && before->has_exit));
    state->is_in_new_part = false;
    state->anchor_ns = member_integer(header, "anchor_ns");
    return is_same;
}

static void take_header(struct event_state *state, const struct json_value *header)
{
    struct run_info *info = state->info;
    int64_t interval_ns = small_integer(header, "interval_ms") * NS_PER_MS;
    if (takes_over(state, header)) {
        state->starts_run |= !goes_on(state, header);
        if (state->records.count < RECORD_LIMIT)
            (void)ARRAY_ADD(
                &state->records,
                (struct run_record){.lacks_end = *member_text(header, "gpuwhy_version") != '\0',
                                    .has_command = *member_text(header, "command") != '\0',
                                    .is_continued = member_is_true(header, "continued")});
        info->targets.count = 0;
        info->interval_ns = interval_ns ? interval_ns : info->interval_ns;
        info->command_line = replace(&state->command_line, member_text(header, "command"));
        info->watches_machine = strcmp(member_text(header, "subject"), "machine") == 0;
        info->progress = replace(&state->progress, member_text(header, "progress"));
    } else if (interval_ns) {
        info->interval_ns = MIN(info->interval_ns, interval_ns);
    }
    state->has_header = true;
    TEXT_COPY(info->host, member_text(header, "host"));
    info->utc_offset_s = member_value(header, "utc_offset_s");
    TEXT_COPY(info->kernel, member_text(header, "kernel"));
    info->cpu_count = small_integer(header, "cpus");
    info->rank.number = small_integer(header, "rank");
    TEXT_COPY(info->rank.launch, member_text(header, "launch"));
    MEMBER_EACH (device, header, "devices")
        take_device(state, device);
    MEMBER_EACH (target, header, "targets")
        if (info->targets.count < TARGET_LIMIT)
            (void)ARRAY_ADD(&info->targets, json_as_small(target));
}

static uint64_t name_key(int id, const char *cell)
{
    return text_hash(TEXT_HASH_SEED + (uint64_t)id, cell);
}

static void take_name(struct event_state *state, const struct json_value *line)
{
    int id = small_integer(line, member_integer(line, "tid") ? "tid" : "pid");
    uint64_t key = name_key(id, member_text(line, "cell"));
    char **slot = state->names.count < NAME_LIMIT ? ARRAY_PUSH(&state->names) : NULL;
    if (slot && (*slot = strndup(member_text(line, "name"), PROCESS_NAME_SIZE)))
        idmap_put(&state->name_by_cell, key, state->names.count - 1);
}

const char *event_state_exact_name(const struct event_state *state, int id, const char *cell)
{
    size_t position = state->names.count && cell
                          ? idmap_get(&state->name_by_cell, name_key(id, cell))
                          : IDMAP_NONE;
    return position == IDMAP_NONE ? cell : state->names.items[position];
}

static void take_event(const struct json_value *line, enum event_type type, struct tick *tick)
{
    static const char *const keys[] = {
        "gpu_index",   "pid",        "ppid",         "name",        "role",         "cpu_pct",
        "cpu",         "other_cpu",  "skew_ns",      "step_ns",     "gap_ns",       "count",
        "duration_ns", "detail",     "status",       "from",        "to",           "device",
        "xid",         "util_pct",   "mig_instance", "message",     "tid",          "start_ns",
        "usual_ns",    "waits",      "incomplete",   "lost_events", "skipped_runs", "exit_status",
        "signal",      "anchor_ns",  "age_ms",       "access",      "mount",        "file_system",
        "reason",      "version",    "launcher",     "job",         "rank",         "world_size",
        "local_rank",  "local_size", "ended_us_ago", "oom",         "asked_ms_ago",
    };
    struct tick_event *event = event_list_add(&tick->events, type);
    if (event && (type == EVENT_FREEZE || type == EVENT_FREEZE_ONGOING)) {
        event->freeze = freeze_from_json(line);
        tick->events.count -= !event->freeze;
        return;
    }
    for (size_t i = 0; event && i < COUNT_OF(keys) && event->field_count < COUNT_OF(event->fields);
         i++) {
        if (*member_text(line, keys[i]))
            event_set_text(event, keys[i], member_text(line, keys[i]));
        else if (is_present(member_value(line, keys[i])))
            event_set_number(event, keys[i], member_integer(line, keys[i]));
    }
}

/* Recordings from before there was `loss` have only the message, of the commonest one. */
static bool tells_of_loss(const struct json_value *line, const char *type)
{
    if (strcmp(type, "limit") == 0)
        return strcmp(member_text(line, "keeps"), "all") != 0;
    return strcmp(type, "warning") == 0 &&
           (member_is_true(line, "loss") || strstr(member_text(line, "message"), " dropped"));
}

/* The first recordings have no `command_exit`. */
static bool tells_of_exit(const struct json_value *line, const char *type)
{
    return strcmp(type, event_type_name(EVENT_COMMAND_EXIT)) == 0 ||
           (strcmp(type, event_type_name(EVENT_PROCESS_EXIT)) == 0 &&
            strcmp(member_text(line, "role"), "target") == 0);
}

static void keep_record(struct event_state *state, const struct json_value *line, const char *type)
{
    struct run_record *record =
        state->records.count ? &state->records.items[state->records.count - 1] : NULL;
    state->last_ns = member_integer(line, "time_ns");
    if (strcmp(type, event_type_name(EVENT_SUSPEND)) == 0)
        state->anchor_ns = member_integer(line, "anchor_ns");
    if (record && strcmp(type, "end") == 0) {
        record->lacks_end = false;
        record->end_ns = state->last_ns;
    } else if (record && tells_of_exit(line, type)) {
        record->has_exit = true;
    } else if (record && tells_of_loss(line, type)) {
        record->was_paused |= strcmp(member_text(line, "keeps"), "nothing") == 0;
        if (!record->loss)
            record->loss = strndup(member_text(line, "message"), ERROR_SIZE);
    }
}

void event_state_rewind(struct event_state *state)
{
    ARRAY_EACH (record, &state->records)
        free(record->loss);
    state->records.count = 0;
    state->is_in_new_part = false;
    memset(state->is_writing, 0, sizeof state->is_writing);
}

void event_state_take(struct event_state *state, const struct json_value *line, struct tick *tick)
{
    const char *type = member_text(line, "type");
    if (strcmp(type, "header") == 0)
        take_header(state, line);
    else if (strcmp(type, "end") == 0)
        memset(state->is_writing, 0, sizeof state->is_writing);
    else if (strcmp(type, "name") == 0)
        take_name(state, line);
    else if (strcmp(type, event_type_name(EVENT_DEVICE)) == 0)
        take_device(state, line);
    else
        for (enum event_type known = 0; known < EVENT_TYPE_COUNT; known++)
            if (strcmp(type, event_type_name(known)) == 0)
                take_event(line, known, tick);
    keep_record(state, line, type);
}

void event_state_free(struct event_state *state)
{
    ARRAY_EACH (name, &state->names)
        free(*name);
    ARRAY_EACH (origin, &state->origins)
        free(*origin);
    event_state_rewind(state);
    ARRAY_FREE(&state->records);
    ARRAY_FREE(&state->names);
    ARRAY_FREE(&state->origins);
    idmap_free(&state->name_by_cell);
    free(state->command_line);
    free(state->progress);
}
