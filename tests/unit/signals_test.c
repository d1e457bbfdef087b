#include <stdio.h>

#include "analysis/finding.h"
#include "base/clock.h"
#include "base/redact.h"
#include "base/text.h"
#include "gpuwhy/probe.h"
#include "server/http_request.h"
#include "sources/app/prometheus_text.h"
#include "unit.h"
#include "views/prometheus/prometheus.h"
#include "views/prometheus/prometheus_names.h"

static void add_random_series(struct signals *signals, int number)
{
    char name[24];
    char value[6] = "";
    snprintf(name, sizeof name, "metric%d", number);
    for (size_t i = 0; i < sizeof value - 1; i++)
        value[i] = "a \"\\\n,}{#=n"[next_random() % 11];
    struct series_key key = {.name = name, .type = (enum series_type)(number % 3)};
    series_key_tag(&key, "label", value);
    struct series *series = signals_series(signals, &key, ORIGIN_ENGINE);
    signals_set_real(signals, series, (double)next_random() / (next_random() + 1.0));

    struct histogram *histogram = &series->histogram;
    for (double bound = 0;
         key.type == SERIES_HISTOGRAM && (!histogram->count || next_random() % 8);) {
        assert_true(ARRAY_PUSH(&histogram->bounds) && ARRAY_PUSH(&histogram->counts));
        bound += (next_random() + 1.0) / 1e9;
        histogram->bounds.items[histogram->bounds.count - 1] = bound;
        histogram->count += histogram->counts.items[histogram->counts.count - 1] =
            next_random() % 5;
    }
    histogram->count += histogram->beyond_bounds =
        key.type == SERIES_HISTOGRAM ? next_random() % 3 : 0;
}

TEST(what_is_written_for_prometheus_reads_back_the_same)
{
    struct signals written, read;
    struct buffer text = {0};
    signals_init(&written);
    signals_init(&read);
    for (int i = 0; i < 3000; i++)
        add_random_series(&written, i);
    prometheus_text(&text, &written);
    assert_int_equal(prometheus_text_read(text.data, text.length, &read), 0);

    ARRAY_EACH (slot, &written.series) {
        const struct series *original = *slot;
        struct series_key key = {original->name, original->type, 1, {original->tags[0]}};
        const struct series *copy = signals_find(&read, &key, ORIGIN_ENGINE);
        assert_non_null(copy);
        const struct histogram *a = &original->histogram;
        const struct histogram *b = &copy->histogram;
        assert_true(copy->value.real == original->value.real && a->count == b->count);
        assert_true(a->beyond_bounds == b->beyond_bounds && a->counts.count == b->counts.count);
        for (size_t i = 0; i < a->counts.count; i++)
            assert_true(a->counts.items[i] == b->counts.items[i] &&
                        a->bounds.items[i] == b->bounds.items[i]);
    }
    buffer_free(&text);
    signals_free(&written);
    signals_free(&read);
}

TEST(a_damaged_line_costs_only_itself)
{
    static const char line[] = "name{a=\"x\\\"y\",b=\"\"} 1.5e3 17";
    for (int round = 0; round < 20000; round++) {
        char text[96];
        int length = snprintf(text, sizeof text, "before 1\n%s\nafter 2", line);
        size_t place = strlen("before 1\n") + next_random() % strlen(line);
        text[place] = (char)next_random();
        struct signals signals;
        signals_init(&signals);
        prometheus_text_read(text, (size_t)length, &signals);
        assert_true(signals_find(&signals, &(struct series_key){.name = "before"}, ORIGIN_ENGINE)
                        ->value.real == 1);
        assert_true(signals_find(&signals, &(struct series_key){.name = "after"}, ORIGIN_ENGINE)
                        ->value.real == 2);
        signals_free(&signals);
    }
}

TEST(names_and_units_for_prometheus)
{
    static const struct {
        const char *name;
        enum series_type type;
        const char *expected;
        double factor;
    } cases[] = {
        {"step_nanoseconds", SERIES_HISTOGRAM, "step_seconds", 1e-9},
        {"vllm:tokens_total", SERIES_COUNTER, "vllm_tokens", 1},
        {"vllm:tokens_total", SERIES_HISTOGRAM, "vllm_tokens_total_value", 1},
        {"rx_kibibytes_per_ms", SERIES_GAUGE, "rx_bytes_per_seconds", 1024000},
        {"queueDepth", SERIES_GAUGE, "queue_depth", 1},
        {"clock_megahertz", SERIES_GAUGE, "clock_megahertz", 1},
        {"app_us_east", SERIES_COUNTER, "appus_east", 1},
        {"app_kilocalories", SERIES_GAUGE, "appkilocalories", 1},
        {"us_east", SERIES_GAUGE, "us_east", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        struct unit_change change = prometheus_metric_name(&out, cases[i].name, cases[i].type);
        assert_string_equal(buffer_string(&out), cases[i].expected);
        assert_true(change.multiplier / change.divisor == cases[i].factor);
        buffer_free(&out);
    }
}

static void assert_redacted(const char *words, const char *expected)
{
    char arguments[160];
    struct buffer out = {0};
    int length = snprintf(arguments, sizeof arguments, "%s", words);
    for (char *bar = strrchr(arguments, '|'); bar; bar = strrchr(arguments, '|'))
        *bar = '\0';
    redact_command_line(&out, arguments, (size_t)length, (struct redaction){"/proc/self", false});
    if (expected)
        assert_string_equal(buffer_string(&out), expected);
    else if (strstr(buffer_string(&out), "unter") || strstr(buffer_string(&out), "4711"))
        fail_msg("%s became %s", words, buffer_string(&out));
    buffer_free(&out);
}

TEST(only_what_is_harmless_is_kept)
{
    static const char *const kept[] = {
        "python3|-m|torch.distributed.run|--nproc-per-node=8|/etc/passwd|--lr|3e-4|-j8|--|.",
        "env|CUDA_VISIBLE_DEVICES=0|sh|--port|29500|--max-tokens|512|optim.lr=0.00003|-|--fp16",
        "ray::Worker.train", "/bin/sh"};
    static const char *const secrets[] = {"wandb|login|hunter",
                                          "curl|-u|a:hunter",
                                          "x|-c|api_key = \"hunter\"",
                                          "x|https://h/?sig=hunter",
                                          "mysql|-phunter",
                                          "mysql|-p4711",
                                          "x|--pin|4711",
                                          "x|--password=4711",
                                          "x|--password|-hunter",
                                          "x|471100",
                                          "x|hunter=",
                                          "x|aHunter==",
                                          "x|A=hunter",
                                          "x|--Hunter2Xy",
                                          "x|--api-key|a|hunter",
                                          "x|/no/such/hunter",
                                          "x|{\"t\":\"hunter\"}",
                                          "sh|-c|true hunter",
                                          "worker token hunter",
                                          "pg://me:hunter@h",
                                          "me:hunter@h",
                                          "job=hunter",
                                          "git|-m|hunter",
                                          "x|-H|Authorization: hunter"};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        char expected[160];
        snprintf(expected, sizeof expected, "%s", kept[i]);
        for (char *bar; (bar = strchr(expected, '|'));)
            *bar = ' ';
        assert_redacted(kept[i], expected);
    }
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        assert_redacted(secrets[i], NULL);
    assert_redacted("vllm|--model=a/b|HF_TOKEN=t|-pt",
                    "vllm --model=[redacted] HF_TOKEN=[redacted] -p[redacted]");
}

TEST(a_path_is_taken_out_of_a_name)
{
    static const char *const cases[][2] = {
        {"train/forward", NULL},
        {"tokens/s in / out", NULL},
        {"meta-llama/Llama-3.1-8B", NULL},
        {"void add<operator/>(int)", NULL},
        {"/scratch", "[path]"},
        {"load ~/a b", "load [path]"},
        {"f(\"../a\")", "f(\"[path]"},
        {"in=a/b.csv", "in=[path]"},
        {"a/b.7z", "[path]"},
        {"Qwen/Qwen2.5", NULL},
        {"a/b/c", "[path]"},
        {"get s3://b", "get [path]"},
        {"me@host:a/b", "[path]"},
        {"a/b?sig=1", "[path]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct finding finding = {0};
        TEXT_COPY(finding.scope, cases[i][0]);
        finding_forget_targets(&finding);
        assert_string_equal(finding.scope, cases[i][cases[i][1] != NULL]);
    }
}

TEST(loopback_hosts)
{
    static const char *const good[] = {"localhost", "LocalHost:80", "127.0.0.1:18259", "127.1.2.3",
                                       "[::1]:9"};
    static const char *const bad[] = {"",
                                      "example.test",
                                      "127.0.0.1.example.test",
                                      "localhost.example.test",
                                      "localhost:80@example.test",
                                      "[::1",
                                      "[::1]x",
                                      "128.0.0.1"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(http_host_is_loopback(good[i]));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(http_host_is_loopback(bad[i]));
}

TEST(endless_processes_take_bounded_memory)
{
    struct signals signals;
    signals_init(&signals);
    struct series *held =
        signals_series(&signals, &(struct series_key){.name = "held"}, ORIGIN_PROBE);
    held->holders = 1;
    for (int pid = 0; pid < 100000; pid++) {
        char text[16];
        snprintf(text, sizeof text, "%d", pid);
        assert_non_null(signals_series(
            &signals, &(struct series_key){"probe", SERIES_GAUGE, 1, {{"pid", text}}},
            ORIGIN_PROBE));
        assert_non_null(signals_process(&signals, pid, 1));
        if (pid % 100 == 0) {
            signals_forget_old(&signals);
            signals.now_ns += NS_PER_S;
        }
    }
    assert_true(signals.series.count <= ENDED_SERIES_LIMIT + 101 &&
                signals.resources.count <= RESOURCE_LIMIT);
    assert_int_equal(signals.series.count + signals.dropped_series, 100001);
    assert_ptr_equal(signals.series.items[0], held);
    signals_free(&signals);
}

TEST(our_bins_are_those_of_the_probes)
{
    for (unsigned bits = 0; bits < 64; bits++) {
        for (uint64_t step = 0; step < 70; step++) {
            uint64_t value = (step << bits) - step % 2;
            struct series series = {.type = SERIES_HISTOGRAM};
            series_record_all(&series, &value, 1);
            assert_int_equal(series.histogram.first_bin, gpuwhy_impl_bin(value));
            ARRAY_FREE(&series.histogram.counts);
        }
    }
}

RUN_TESTS(cmocka_unit_test(our_bins_are_those_of_the_probes),
          cmocka_unit_test(what_is_written_for_prometheus_reads_back_the_same),
          cmocka_unit_test(a_damaged_line_costs_only_itself),
          cmocka_unit_test(names_and_units_for_prometheus),
          cmocka_unit_test(only_what_is_harmless_is_kept),
          cmocka_unit_test(a_path_is_taken_out_of_a_name), cmocka_unit_test(loopback_hosts),
          cmocka_unit_test(endless_processes_take_bounded_memory))
