/* What the parts of a replay share. */
#pragma once

#include "base/text.h"
#include "model/scopes/scope_times.h"
#include "recording/read/csv_reader.h"
#include "recording/read/event_reader.h"
#include "recording/read/json_reader.h"
#include "recording/read/stack_reader.h"
#include "recording/replay/replay.h"

enum {
    ROWS_PER_TICK_LIMIT = 65536,
    READ_FILES = FILE_SYSTEM_LOG, /* that one only repeats the GPU table */
};

/* When a tick is, in the order of a recording's parts and of the times in them. */
struct place {
    size_t part;
    struct file_time time;
};

/* Where the files were after some tick. On return, only the scope log has its line read ahead. */
struct checkpoint {
    size_t part;
    struct file_time time;
    bool is_in_run;
    int64_t bytes_read;
    struct {
        struct line_mark mark;
        struct row_clock clock;
        struct file_time time;
    } files[FILE_COUNT];
    open_scope_list open_scopes;
};

/* After a jump in the scope log: the scopes that are open where it landed, and yet to begin. */
struct scope_jump {
    bool is_new;
    const struct open_scope *next;
    size_t left;
};

struct replay {
    struct feed feed; /* first, so that the two pointers convert */
    struct run_info info;
    struct filter no_filter;
    struct replay_options options;
    struct recording_files files; /* of the part that is open */
    prefix_list parts;            /* of a rolling recording; else empty */
    size_t part;
    int64_t bytes_before, bytes_after; /* in the other parts */
    uint64_t skipped_lines;

    int run_number_given, run_count;
    struct place from, until; /* the ticks of the run that is given */
    bool has_begun;
    size_t first_record, last_record; /* the run's, of those that the events have */
    int64_t last_row_ns[TABLE_COUNT];
    bool has_cut_file, has_cut_gzip;

    ARRAY(struct checkpoint) checkpoints;
    struct csv_reader readers[TABLE_COUNT];
    struct json_reader event_lines, signal_lines, stack_lines;
    struct stack_reader stacks;
    struct line_mark stacks_anew; /* the last line of those that needs no earlier one */
    struct json_reader logs[2];   /* of scopes, and of kernels */
    open_scope_list open_scopes;  /* followed only for viewing */
    struct scope_jump jump;
    bool has_only_logs;
    struct event_state events;
    struct signals signals;
    struct signals changed; /* borrows the series that this tick has a line for */
    unsigned runs;
    char run_number[16];

    struct tick tick;
    struct file_time time; /* of the previous tick; 0 before the first */
    int64_t gaps_ns[3];    /* the latest between ticks, for files without a header */
    struct text_pool texts;
    bool has_failed;
    struct error error;
};

/* replay.c, which joins the files' lines into ticks */
bool replay_is_same_sample(const struct csv_reader *reader, struct file_time time, int last_gpu);
int64_t replay_median_gap(int64_t *gaps_ns, size_t count);
bool replay_take_events(struct replay *replay, struct file_time limit);
void replay_position(const struct feed *feed, int64_t *done, int64_t *total);

/* With the ticks of all its runs. */
struct replay *replay_open_whole(const struct recording_files *files, struct replay_options options,
                                 struct error *error);

/* replay_files.c, which opens the parts and finds the runs in them */
bool replay_choose_run(struct replay *replay, const struct recording_files *files,
                       struct error *error);
enum wholeness replay_judge_wholeness(struct replay *replay);
void replay_close_files(struct replay *replay);

/* Closes the files, after noting what was wrong with them. */
void replay_leave_part(struct replay *replay);
bool replay_open_part(struct replay *replay, size_t part, struct error *error);
const struct line_reader *replay_lines_of(const struct replay *replay, int file);
struct json_reader *replay_json_of(struct replay *replay, int file);

/* replay_seek.c, which goes to any time */
void replay_note_position(struct replay *replay);
bool replay_seek(struct feed *feed, int64_t epoch_ns, struct error *error);
void replay_skip_scopes(struct feed *feed, int64_t epoch_ns);

/* Ends the scopes that were open before a jump, and begins those that are open after it. */
void replay_bridge_scopes(struct replay *replay, int64_t until_ns);
