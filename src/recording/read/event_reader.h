/* Lines of X-events.ndjson, back as the model's events and as what is known of the run. */
#pragma once

#include <stdbool.h>

#include "base/idmap.h"
#include "model/feed.h"
#include "recording/read/json_reader.h"

/* Of one header, and the events after it. */
struct run_record {
    bool lacks_end;             /* though its recorder writes one */
    bool has_command, has_exit; /* of that command */
    bool is_continued;
    bool was_paused;
    int64_t end_ns;
    char *loss; /* the first message that says something was left out; or NULL */
};

/* What the events have said so far. Zeroed, with `info` set. */
struct event_state {
    struct run_info *info;
    bool has_header;
    bool starts_run;              /* for the caller to clear */
    bool is_writing[TABLE_COUNT]; /* by a recorder that has not ended */
    ARRAY(struct run_record) records;
    bool is_in_new_part; /* of a rolling recording, so the next header may go on with the run */
    int64_t anchor_ns, last_ns;
    ARRAY(char *) names;
    struct idmap name_by_cell;
    ARRAY(struct origin *) origins;
    char *command_line, *progress;
};

/* Takes one line, and adds it to the tick if it is an event that ticks have. */
void event_state_take(struct event_state *state, const struct json_value *line, struct tick *tick);

/* The name that this cell of that thread or process stood for. */
const char *event_state_exact_name(const struct event_state *state, int id, const char *cell);

/* Before the events are taken again from the start. */
void event_state_rewind(struct event_state *state);

void event_state_free(struct event_state *state);
