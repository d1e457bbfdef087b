/* Finds the runs that follow each other in a recording's files, and whether one is whole. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "recording/replay/replay_state.h"

typedef ARRAY(struct place) place_list;

/* The other events do not bear on where a run begins, and may be many. */
static bool may_mark_run(const char *line, const void *unused)
{
    (void)unused;
    return strstr(line, "\"header\"") || strstr(line, "\"end\"") || strstr(line, "\"suspend\"");
}

static int count_headers(const struct replay *replay)
{
    struct recording_files files = replay->files;
    struct run_info info = {0};
    struct event_state state = {.info = &info};
    struct tick tick = {0};
    struct error ignored;
    int count = 0;
    for (size_t part = 0; part < MAX(replay->parts.count, 1) && count < 2; part++) {
        struct json_reader lines = {0};
        if (part > 0) {
            TEXT_COPY(files.prefix, replay->parts.items[part]);
            recording_gather(&files);
        }
        bool is_open = json_reader_open(&lines, files.paths[FILE_EVENTS], &ignored);
        lines.wants = may_mark_run;
        state.is_in_new_part = part > 0;
        while (is_open && count < 2 && json_reader_advance(&lines, &ignored) && lines.object) {
            tick_clear(&tick);
            event_state_take(&state, lines.object, &tick);
            count += state.starts_run;
            state.starts_run = false;
        }
        json_reader_close(&lines);
    }
    tick_free(&tick);
    event_state_free(&state);
    ARRAY_FREE(&info.devices);
    ARRAY_FREE(&info.targets);
    return count;
}

/* A file that cannot be read is left for the replay itself to complain of. */
static place_list find_runs(const struct recording_files *files, struct replay_options options)
{
    struct error ignored;
    place_list starts = {0};
    struct replay *replay = replay_open_whole(files, options, &ignored);
    for (const struct tick *tick; replay && (tick = replay->feed.next(&replay->feed));)
        if (tick->starts_run)
            (void)ARRAY_ADD(&starts, ((struct place){replay->part, replay->time}));
    if (replay)
        replay->feed.close(&replay->feed);
    return starts;
}

/* Finding the runs takes as long as reading them, and most recordings have one. */
static bool has_one_run(const struct replay *replay)
{
    int table = 0;
    while (table < TABLE_COUNT && !replay->readers[table].has_row)
        table++;
    int headers = count_headers(replay);
    if (headers > 1 || table == TABLE_COUNT)
        return headers <= 1;
    /* monitor's files may have been appended to. */
    if (headers == 1)
        return replay->readers[table].time.ns > replay->event_lines.time.ns - NS_PER_S;
    /* The system's table is the smallest, and will do if it has been there from the start. */
    const struct csv_reader *system = &replay->readers[TABLE_SYSTEM];
    if (system->has_row && system->time.ns <= replay->readers[table].time.ns)
        table = TABLE_SYSTEM;
    struct recording_files *one_table = calloc(1, sizeof *one_table);
    place_list starts = {0};
    if (one_table) {
        TEXT_COPY(one_table->paths[table], replay->files.paths[table]);
        starts = find_runs(one_table, (struct replay_options){0});
    }
    free(one_table);
    size_t count = starts.count;
    ARRAY_FREE(&starts);
    return count <= 1;
}

bool replay_choose_run(struct replay *replay, const struct recording_files *files,
                       struct error *error)
{
    int number = replay->options.run;
    if (number == EVERY_RUN)
        return true;
    place_list starts = has_one_run(replay) ? (place_list){0} : find_runs(files, replay->options);
    replay->run_count = (int)CLAMP(starts.count, 1, INT_MAX);
    bool is_there = catalogue_settle_run(files->prefix, replay->run_count, &number, error);
    replay->run_number_given = number;
    if (is_there && starts.items && number > 1)
        replay->from = starts.items[number - 1];
    if (is_there && starts.items && number < replay->run_count)
        replay->until = starts.items[number];
    ARRAY_FREE(&starts);
    return is_there;
}

static bool has_recorder(const char *events_path)
{
    int fd = open(events_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_held = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (fd >= 0)
        close(fd);
    return is_held;
}

/* These have a row at every tick. */
static bool ends_early(const struct replay *replay, int64_t end_ns)
{
    int64_t last_ns = end_ns - 2 * replay->info.interval_ns - NS_PER_S;
    const int64_t *rows_ns = replay->last_row_ns;
    return (rows_ns[TABLE_GPU] && rows_ns[TABLE_GPU] < last_ns) ||
           (rows_ns[TABLE_SYSTEM] && rows_ns[TABLE_SYSTEM] < last_ns);
}

enum wholeness replay_judge_wholeness(struct replay *replay)
{
    const char *name = replay->files.prefix, *loss = NULL;
    const struct run_record *record = NULL;
    bool is_last_run = replay->until.part == SIZE_MAX;
    bool lacks_earlier_end = false;
    /* Without a tick, the header is all that there is. */
    size_t last = replay->has_begun ? replay->last_record : replay->events.records.count;
    for (size_t i = MAX(MIN(replay->first_record, last), 1); i <= last; i++) {
        lacks_earlier_end |= record && record->lacks_end;
        record = &replay->events.records.items[i - 1];
        loss = loss ? loss : record->loss;
    }
    bool lacks_end = record && record->lacks_end;
    bool is_growing = lacks_end && is_last_run && has_recorder(replay->files.paths[FILE_EVENTS]);
    bool has_short_file =
        (replay->has_cut_gzip && is_last_run) ||
        (record && record->end_ns &&
         ((replay->has_cut_file && is_last_run) || ends_early(replay, record->end_ns)));
    enum wholeness wholeness = RUN_WHOLE;
    struct error notice;
    if (lacks_earlier_end || (lacks_end && !is_growing)) {
        error_set(&notice, "%s was cut short: its recorder was killed, or could not write", name);
        notice_add(&replay->info.notices, &notice);
        wholeness = RUN_CUT_SHORT;
    } else if (has_short_file && !loss) {
        error_set(&notice, "%s was cut short: some of its files end before its run did", name);
        notice_add(&replay->info.notices, &notice);
        wholeness = RUN_CUT_SHORT;
    } else if (is_growing) {
        error_set(&notice, "%s is still being recorded", name);
        notice_add(&replay->info.notices, &notice);
        wholeness = RUN_GROWING;
    }
    if (loss)
        error_set(&notice, "%s hit a limit: %s", name, loss);
    else if (replay->signals.dropped_series > 0)
        error_set(&notice, "%s hit a limit: it has more series or frames than can be read", name);
    else
        return wholeness;
    notice_add(&replay->info.notices, &notice);
    return MAX(wholeness, RUN_LIMITED);
}
