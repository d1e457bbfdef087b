#include "recording/read/timestamps.h"

#include <strings.h>
#include <time.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scan.h"
#include "recording/read/csv_cells.h"

enum {
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S,
    ZONE_STEP_S = 900, /* every zone's offset is a multiple of this */
};

/* The year 2200, which keeps every difference of times far from overflow. */
static const int64_t latest_ns = INT64_C(7258118400) * NS_PER_S;

struct spelling {
    int date[3];    /* in the order written */
    char date_mark; /* the first; or 'd' or 'm', whichever is first, if the month has its name */
    int64_t day_ns;
    bool has_fraction, has_zone;
    int zone_s;
};

static bool scan_part(const char **cursor, int highest, int *part)
{
    uint64_t number;
    if (!is_digit(**cursor) || !scan_unsigned(cursor, &number) || number > (uint64_t)highest)
        return false;
    *part = (int)number;
    return true;
}

static bool scan_month_name(const char **cursor, int *month)
{
    static const char names[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    for (*month = 1; *month <= 12; ++*month) {
        if (strncasecmp(*cursor, names + 3 * (*month - 1), 3) != 0)
            continue;
        *cursor += strcspn(*cursor, " -/.,");
        return true;
    }
    return false;
}

static bool scan_date(const char **cursor, struct spelling *spelling)
{
    for (int i = 0; i < 3; i++) {
        if (i == 1 && !spelling->date_mark)
            spelling->date_mark = **cursor;
        *cursor += i > 0 ? strspn(*cursor, " -/.,") : 0;
        if (scan_part(cursor, 9999, &spelling->date[i]))
            continue;
        if (i == 2 || !scan_month_name(cursor, &spelling->date[i]))
            return false;
        spelling->date_mark = i == 0 ? 'm' : 'd';
    }
    return true;
}

/* Nothing, Z, UTC, +02, +0200 or +02:00. */
static bool scan_zone(const char *zone, struct spelling *spelling)
{
    spelling->has_zone = *zone != '\0';
    if (!*zone || strcmp(zone, "Z") == 0 || strcmp(zone, "UTC") == 0)
        return true;
    const char *at = zone + 1;
    int hours, minutes = 0;
    if ((*zone != '+' && *zone != '-') || !scan_part(&at, 2359, &hours))
        return false;
    if (at - zone > 3) {
        minutes = hours % 100;
        hours /= 100;
    } else if (*at == ':') {
        at++;
        scan_part(&at, 59, &minutes);
    }
    spelling->zone_s = (*zone == '-' ? -60 : 60) * (hours * 60 + minutes);
    return *at == '\0';
}

static bool scan_time_of_day(const char *at, struct spelling *spelling)
{
    int hour, minute, second;
    at += strspn(at, "T ,");
    if (!scan_part(&at, 23, &hour) || *at++ != ':' || !scan_part(&at, 59, &minute) ||
        *at++ != ':' || !scan_part(&at, 60, &second))
        return false;
    spelling->has_fraction = *at == '.' || *at == ',';
    at += spelling->has_fraction;
    for (int64_t unit_ns = NS_PER_S / 10; spelling->has_fraction && is_digit(*at); unit_ns /= 10)
        spelling->day_ns += (*at++ - '0') * unit_ns;
    at += strspn(at, " ");
    bool is_afternoon = strncasecmp(at, "PM", 2) == 0;
    if (is_afternoon || strncasecmp(at, "AM", 2) == 0) {
        hour = hour % 12 + 12 * is_afternoon;
        at += 2 + strspn(at + 2, " ");
    }
    spelling->day_ns += (hour * HOUR_S + minute * 60 + second) * NS_PER_S;
    return scan_zone(at, spelling);
}

/* As if the zone were UTC; 0 for a date that does not exist. */
static int64_t local_ns_of(const struct spelling *spelling, int year, int month, int day)
{
    struct tm date = {
        .tm_year = year < 100 ? year + 100 : year - 1900, .tm_mon = month - 1, .tm_mday = day};
    if (date.tm_year <= 70 || date.tm_year >= 300 || month < 1 || month > 12)
        return 0;
    int64_t seconds = timegm(&date);
    return date.tm_mday == day && date.tm_mon == month - 1 ? seconds * NS_PER_S + spelling->day_ns
                                                           : 0;
}

static enum time_result resolve_date(struct row_clock *clock, const struct spelling *spelling,
                                     int64_t *local_ns)
{
    const int *date = spelling->date;
    if (date[0] > 31) {
        *local_ns = local_ns_of(spelling, date[0], date[1], date[2]);
        return *local_ns ? TIME_READ : TIME_DAMAGED;
    }
    int64_t day_first_ns = local_ns_of(spelling, date[2], date[1], date[0]);
    int64_t month_first_ns = local_ns_of(spelling, date[2], date[0], date[1]);
    if (spelling->date_mark == 'd' || spelling->date_mark == '.' || clock->order == DAY_FIRST)
        month_first_ns = 0;
    else if (spelling->date_mark == 'm' || clock->order == MONTH_FIRST)
        day_first_ns = 0;
    if (day_first_ns && month_first_ns && day_first_ns != month_first_ns) {
        if (!clock->hint.is_known && !clock->has_time)
            return TIME_AMBIGUOUS;
        int64_t near_ns = clock->has_time ? clock->epoch_ns : clock->hint.near_ns;
        if (llabs(day_first_ns - near_ns) < llabs(month_first_ns - near_ns))
            month_first_ns = 0;
        else
            day_first_ns = 0;
    }
    if (!day_first_ns != !month_first_ns)
        clock->order = day_first_ns ? DAY_FIRST : MONTH_FIRST;
    *local_ns = MAX(day_first_ns, month_first_ns);
    return *local_ns ? TIME_READ : TIME_DAMAGED;
}

/* In an hour that comes twice, the first moment that does not go back. */
static int64_t epoch_in_our_zone(const struct row_clock *clock, int64_t local_ns)
{
    int64_t best_ns = 0;
    for (int side = -1; side <= 1; side += 2) {
        struct tm around = {0}, then = {0};
        time_t seconds = (time_t)(local_ns / NS_PER_S + side * DAY_S);
        localtime_r(&seconds, &around);
        int64_t epoch_ns = local_ns - around.tm_gmtoff * NS_PER_S;
        seconds = (time_t)(epoch_ns / NS_PER_S);
        localtime_r(&seconds, &then);
        if (!best_ns && side > 0)
            best_ns = epoch_ns;
        if (then.tm_gmtoff == around.tm_gmtoff && (!best_ns || best_ns < clock->epoch_ns))
            best_ns = epoch_ns;
    }
    return best_ns;
}

static int64_t epoch_of_local(struct row_clock *clock, int64_t local_ns)
{
    int64_t step_ns = local_ns - clock->local_ns;
    if (clock->has_local && step_ns >= 0 && step_ns < ZONE_STEP_S * NS_PER_S)
        return clock->epoch_ns + step_ns;
    int64_t epoch_ns = clock->hint.is_known ? local_ns - clock->hint.utc_offset_s * NS_PER_S
                                            : epoch_in_our_zone(clock, local_ns);
    epoch_ns += clock->repeated_s * NS_PER_S;
    /* The file may be from a zone whose summer time ends when ours does not. */
    int64_t back_s = (clock->epoch_ns - epoch_ns) / NS_PER_S;
    if (!clock->has_local || back_s > HOUR_S || back_s < ZONE_STEP_S / 5)
        return epoch_ns;
    clock->repeated_s += HOUR_S;
    return epoch_ns + HOUR_S * NS_PER_S;
}

/* A spreadsheet keeps 15 digits of it at best, and may show only 1.79821E+18. Gives 0 if so. */
static int64_t parse_time_ns(const char *cell, const struct spelling *local)
{
    uint64_t ns = 0;
    struct value rounded;
    if (!parse_unsigned(cell, &ns) && strcspn(cell, "eE") >= 14 &&
        csv_parse_number(cell, '\0', &rounded) == CELL_READ && rounded.number > 0)
        ns = (uint64_t)rounded.number;
    if (ns < (uint64_t)(DAY_S * NS_PER_S) || ns > (uint64_t)latest_ns)
        return 0;
    bool looks_rounded = ns % (10 * NS_PER_S) == 0;
    return looks_rounded && local && ((int64_t)ns - local->day_ns) % (ZONE_STEP_S * NS_PER_S) != 0
               ? 0
               : (int64_t)ns;
}

/* No zone changes within a minute, so the timestamp has nothing to add to such a time_ns. */
static bool step_within_minute(struct row_clock *clock, const char *time_ns)
{
    const uint64_t minute_ns = 60 * NS_PER_S, last_ns = (uint64_t)clock->epoch_ns;
    uint64_t ns;
    if (!clock->is_exact || !parse_unsigned(time_ns, &ns) || ns < last_ns ||
        ns / minute_ns != last_ns / minute_ns || ns % (10 * NS_PER_S) == 0)
        return false;
    clock->local_ns += (int64_t)(ns - last_ns);
    clock->epoch_ns = (int64_t)ns;
    return true;
}

enum time_result row_clock_read(struct row_clock *clock, const char *timestamp, const char *time_ns,
                                int64_t *epoch_ns)
{
    if (step_within_minute(clock, time_ns)) {
        *epoch_ns = clock->epoch_ns;
        return TIME_READ;
    }
    struct spelling spelling = {0};
    bool is_spelt = scan_date(&timestamp, &spelling) && scan_time_of_day(timestamp, &spelling);
    int64_t exact_ns = parse_time_ns(time_ns, is_spelt ? &spelling : NULL);
    int64_t local_ns = 0;
    enum time_result result = is_spelt ? resolve_date(clock, &spelling, &local_ns) : TIME_DAMAGED;
    /* One that has lost its last digits is decades early. */
    if (result == TIME_READ && exact_ns < local_ns / 5)
        exact_ns = 0;
    if (!exact_ns && result != TIME_READ)
        return result;

    if (exact_ns)
        *epoch_ns = exact_ns;
    else if (spelling.has_zone)
        *epoch_ns = local_ns - spelling.zone_s * NS_PER_S;
    else
        *epoch_ns = epoch_of_local(clock, local_ns);
    int64_t offset_s = (local_ns - exact_ns) / NS_PER_S;
    if (exact_ns && result == TIME_READ && !clock->hint.is_known && llabs(offset_s) < DAY_S)
        clock->hint = (struct time_hint){
            true, exact_ns,
            (offset_s + DAY_S + ZONE_STEP_S / 2) / ZONE_STEP_S * ZONE_STEP_S - DAY_S};
    clock->is_coarse =
        (clock->is_coarse || !clock->has_time) && !exact_ns && !spelling.has_fraction;
    clock->has_time = true;
    clock->has_local = result == TIME_READ;
    clock->is_exact = exact_ns && clock->has_local;
    clock->local_ns = local_ns;
    clock->epoch_ns = *epoch_ns;
    return TIME_READ;
}
