import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

from support.logs import Logs
from support.programs import BUILD, GPUWHY, IS_SANITIZED, ROOT, wait_for

# Any version from 3.8 on can run the one extension.
PYTHON = os.environ.get("GPUWHY_TEST_PYTHON", sys.executable)
EXTENSION = BUILD / "python/gpuwhy/_native.abi3.so"

pytestmark = [pytest.mark.skipif(not EXTENSION.exists(), reason="Python's headers are absent"),
              pytest.mark.not_under_tsan("Python is not built for ThreadSanitizer")]
forks = pytest.mark.unsanitized("a fork can copy AddressSanitizer's locks while held")
any_start_method = pytest.mark.parametrize(
    "method", [pytest.param("fork", marks=forks), pytest.param("forkserver", marks=forks), "spawn"])

PRELUDE = """
import asyncio, contextlib, inspect, multiprocessing, os, pickle, signal, sys, threading
import gpuwhy
from gpuwhy import scope

def start():
    assert gpuwhy.init("app", "logs/app")

def mark(name):
    with scope(name):
        pass

def refuses(kind, words, function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(words)
"""

GPUFL_PROGRAM = """
gpufl.init(app_name="old", log_path="logs/app", interval_ms=0)
with gpufl.scope("load", tag="disk"):
    pass
gpufl.shutdown()
"""


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path / "logs/app")


@pytest.fixture
def script(tmp_path):
    """Gives the command that runs this text."""
    variables = [f"PYTHONPATH={BUILD}/python", "PYTHONDONTWRITEBYTECODE=1", "PYTHONMALLOC=debug"]
    if IS_SANITIZED:
        runtime = re.search(r"/\S+libasan\S+", subprocess.check_output(["ldd", EXTENSION], text=True))
        if not runtime:
            pytest.skip("the sanitizer has no shared runtime to preload")
        variables += [f"LD_PRELOAD={runtime[0]}", "ASAN_OPTIONS=detect_leaks=0:exitcode=86",
                      "PYTHONMALLOC=malloc"]

    def write(text):
        (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(text))
        return ["env", *variables, PYTHON, tmp_path / "program.py"]
    return write


@pytest.fixture
def python(gpuwhy, script, tmp_path):
    return lambda text, *words, code=0: gpuwhy.exactly(*script(text), *words, cwd=tmp_path).finish(code)


def story(logs, **wanted):
    """Such as "+outer +inner -inner -outer"."""
    signs = {"scope_begin": "+", "scope_end": "-", "scope_unfinished": "?"}
    return " ".join(signs[line["type"]] + line["name"] for line in logs.lines(**wanted)
                    if line["type"] in signs)


def ended_ids(logs, name):
    """Counted from 1, in the order in which they began."""
    begun = [line["scope_id"] for line in logs.lines(type="scope_begin", name=name)]
    return [begun.index(line["scope_id"]) + 1 for line in logs.lines(type="scope_end", name=name)]


def check_gpufl_program(logs):
    assert logs.gist() == ["init", "scope_begin load", "scope_end load", "shutdown"]
    assert len(logs.lines(app="old", tag="disk")) == 2
    assert logs.gist("kernel") == logs.gist("system") == ["init", "shutdown"]


@pytest.mark.parametrize("first", ["import gpuwhy as gpufl",
                                   f"sys.path.append({str(ROOT / 'python/shim')!r}); import gpufl"],
                         ids=["alias", "shim"])
def test_a_program_for_gpufl(python, logs, first):
    assert python(first + GPUFL_PROGRAM).err == ""
    check_gpufl_program(logs)


def test_nothing_is_written_without_init(python, tmp_path):
    python("mark('idle'); gpuwhy.shutdown(); assert gpuwhy.init_error() == ''")
    assert not list(tmp_path.rglob("*.log"))


def test_defaults_and_a_second_init(python, logs, tmp_path):
    python("""
        import pathlib
        assert gpuwhy.init()
        mark("first")
        assert gpuwhy.init(log_path=pathlib.Path("logs/app"))
        mark("second")
        gpuwhy.shutdown()
        gpuwhy.shutdown()
        mark("late")
    """)
    assert story(Logs(tmp_path / "gpufl"), app="gpufl") == "+first -first"
    assert story(logs) == "+second -second"


@pytest.mark.parametrize("ending, code", [("pass", 0), ("1 / 0", 1), ("sys.exit(3)", 3),
                                          ("raise KeyboardInterrupt", -signal.SIGINT)])
def test_the_logs_end_after_atexit_functions(python, logs, ending, code):
    python(f"""
        import atexit
        atexit.register(mark, "last")
        start()
        scope("open").__enter__()
        with scope("main"):
            {ending}
    """, code=code)
    assert story(logs) == "+open +main -main +last -last ?open" and logs.gist()[-1] == "shutdown"


def test_an_unwritable_path_gives_a_reason(python, logs):
    run = python("""
        assert gpuwhy.init(log_path="program.py/app") is False
        print(gpuwhy.init_error())
        mark("unlogged")
        assert gpuwhy.init(log_path="x" * 5000) is False and "too long" in gpuwhy.init_error()
        start()
        assert gpuwhy.init_error() == ""
    """)
    assert "program.py/app.scope.log: Not a directory" in run.out
    assert re.search(r"program.py:\d+: RuntimeWarning: .*" + re.escape(run.out), run.err)
    assert logs.gist() == ["init", "shutdown"]


@pytest.mark.parametrize("call", ["_native.start(b'app', b'app', 0, 0, b'')", "_native.end()"])
def test_other_threads_run_while_it_waits(python, call):
    python(f"""
        from gpuwhy import _native
        # From here on, the GIL changes hands only when its holder lets go.
        sys.setswitchinterval(1000)
        go = threading.Event()
        other = threading.Thread(target=go.wait)
        other.start()
        go.set()
        while other in threading.enumerate():
            {call}
    """)


def test_bad_arguments(python):
    python("""
        refuses(TypeError, "app_name must be a str", gpuwhy.init, app_name=3)
        refuses(TypeError, "interval_ms must be an int", gpuwhy.init, interval_ms=0.5)
        refuses(ValueError, "interval_ms must be from 0", gpuwhy.init, interval_ms=-1)
        refuses(ValueError, "interval_ms must be from 0", gpuwhy.init, interval_ms=2**32)
        refuses(ValueError, "NUL", gpuwhy.init, log_path="a\\0b")
        refuses(TypeError, "name must be a str", scope, b"bytes")
        refuses(TypeError, "tag must be a str", scope, "name", tag=7)
        refuses(TypeError, "decorates a function", scope("name"), dict)
        refuses(TypeError, "decorates a function", scope("name"), 7)
        scope("never entered").__exit__(None, None, None)
    """)


def test_any_text_gives_valid_json(python, logs):
    texts = {'a "b"\n\\': 'a "b"\n\\', "é🙂": "é🙂", "a\0b": r"a\x00b", "\ud800x\udcff": r"\ud800x\udcff"}
    python(f"""
        assert gpuwhy.init("\\udc80\\0", "logs/app")
        for text in {ascii(list(texts))}:
            with scope(text, text):
                pass
        mark("\\u20ac" * 1000)
    """)
    *ends, long = logs.lines(type="scope_end", app=r"\udc80\x00")
    assert [line["name"] for line in ends] == [line["tag"] for line in ends] == list(texts.values())
    assert long["name"] == "€" * 341


@pytest.mark.parametrize("has_library", [True, False])
def test_devices_come_from_the_library(python, logs, env, sysfs, has_library):
    sysfs.amd()
    env.update({} if has_library else {"GPUWHY_LIBRARY": ""})
    python("""
        import time
        assert gpuwhy.init("app", "logs/app", interval_ms=5)
        with scope("work"):
            while "scope_sample" not in open("logs/app.scope.log").read():
                time.sleep(0.005)
    """)
    assert story(logs) == "+work -work" and logs.lines("system", type="system_sample")
    devices = logs.lines(type="scope_end")[0]["devices"]
    assert [device["name"] for device in devices] == ["Radeon Test"] * has_library


def test_logs_rotate(python, tmp_path):
    python("gpuwhy.init('app', 'logs/app', rotate_bytes=4096); [mark('step') for _ in range(100)]")
    parts = [path.read_text() for path in tmp_path.glob("logs/app.scope*.log")]
    assert len(parts) > 3 and "".join(parts).count("scope_end") == 100


def test_decorators(python, logs):
    python("""
        @scope("sum", tag="maths")
        def total(n: int, *, step=1) -> int:
            "Adds up."
            return n and n + total(n - step)

        class Model:
            @scope
            def fail(self):
                raise KeyError("no luck")

            @scope(tag="made")
            @classmethod
            def make(cls):
                return cls()

        start()
        assert (total.__name__, total.__doc__) == ("total", "Adds up.")
        assert str(inspect.signature(total)) == "(n: int, *, step=1) -> int"
        assert pickle.loads(pickle.dumps(total))(2, step=1) == 3
        refuses(KeyError, "no luck", Model.make().fail)
    """)
    assert story(logs) == "+sum +sum +sum -sum -sum -sum +Model.make -Model.make +Model.fail -Model.fail"
    assert [line["depth"] for line in logs.lines(type="scope_end", tag="maths")] == [2, 1, 0]
    assert story(logs, tag="made") == "+Model.make -Model.make"


def test_a_decorated_generator_lasts_from_first_step_to_last(python, logs):
    python("""
        @scope
        def echo():
            try:
                return (yield 1)
            except KeyError:
                yield 2

        start()
        assert inspect.isgeneratorfunction(echo)
        steps = echo()
        mark("made")
        assert next(steps) == 1
        mark("between")
        refuses(StopIteration, "result", steps.send, "result")
        steps = echo()
        assert (next(steps), steps.throw(KeyError())) == (1, 2)
        steps.close()
    """)
    assert story(logs) == "+made -made +echo +between -between -echo +echo -echo"


def test_decorated_coroutines_and_async_generators(python, logs):
    run = python("""
        @scope
        async def echo():
            try:
                yield (yield 1)
            except KeyError:
                yield 2
            finally:
                await asyncio.sleep(0)
                mark("tidy")

        @scope
        async def main():
            global abandoned
            assert [item async for item in echo()] == [1, None]
            abandoned = echo()
            assert (await abandoned.asend(None), await abandoned.asend("sent")) == (1, "sent")
            assert await abandoned.athrow(KeyError()) == 2
            return "result"

        start()
        assert inspect.iscoroutinefunction(main) and inspect.isasyncgenfunction(echo)
        assert asyncio.run(main()) == "result"
    """)
    assert story(logs) == "+main +echo +tidy -tidy -echo +echo -main +tidy -tidy -echo" and run.err == ""


def test_one_object_entered_within_itself(python, logs):
    python("""
        start()
        shared = pickle.loads(pickle.dumps(scope("shared", "kept")))
        with shared as entered, shared, contextlib.ExitStack() as stack:
            for _ in range(20):
                stack.enter_context(shared)
        assert entered is shared and repr(shared) == "gpuwhy.scope('shared', tag='kept')"
    """)
    ids = ended_ids(logs, "shared")
    assert sorted(ids) == list(range(1, 23)) and ids[-2:] == [2, 1]


def test_one_object_in_tasks_that_overlap(python, logs):
    python("""
        shared = scope("shared")

        async def work(turns):
            with shared:
                for _ in range(turns):
                    await asyncio.sleep(0)

        async def main():
            await asyncio.gather(work(2), work(1), work(3))

        start()
        asyncio.run(main())
    """)
    assert ended_ids(logs, "shared") == [2, 1, 3]


def test_one_object_in_threads_that_overlap(python, logs):
    python("""
        shared = scope("shared")

        def work(entered, leave):
            with contextlib.ExitStack() as stack:
                stack.enter_context(shared)
                entered.set()
                leave.wait()

        start()
        threads = []
        for _ in range(3):
            entered, leave = threading.Event(), threading.Event()
            threads.append((threading.Thread(target=work, args=(entered, leave)), leave))
            threads[-1][0].start()
            entered.wait()
        for thread, leave in threads:
            leave.set()
            thread.join()
    """)
    assert ended_ids(logs, "shared") == [1, 2, 3]
    assert len({line["tid"] for line in logs.lines(type="scope_end", depth=0)}) == 3


def test_scopes_leak_nothing(python):
    python("""
        import tracemalloc
        def churn():
            for number in range(2000):
                with scope(f"\\0{number}", "tag") as shared, shared:
                    refuses(TypeError, "tag", scope, f"name {number}", 7)
        tracemalloc.start()
        churn()
        before = tracemalloc.get_traced_memory()[0]
        churn()
        assert tracemalloc.get_traced_memory()[0] - before < 10000
    """)


def check_each_process_has_whole_logs(logs, pids):
    for kind in "scope", "kernel", "system":
        for event in "init", "shutdown":
            assert sorted(line["pid"] for line in logs.lines(kind, type=event, app="app")) == sorted(pids)


@any_start_method
def test_children_and_grandchildren_log_without_init(python, logs, method):
    run = python("""
        def child(generations):
            with scope(f"child{generations}"):
                print(os.getpid(), flush=True)
                if generations:
                    run(child, generations - 1)

        def run(function, *arguments):
            process = multiprocessing.Process(target=function, args=arguments)
            process.start()
            process.join()
            assert process.exitcode == 0

        if __name__ == "__main__":
            multiprocessing.set_start_method(sys.argv[1])
            start()
            os.chdir("/")
            with scope("parent"):
                run(child, 1)
                run(int)
            gpuwhy.shutdown()
            run(mark, "late")
    """, method)
    child, grandchild = map(int, run.out.split())
    assert story(logs, pid=run.process.pid) == "+parent -parent"
    assert (story(logs, pid=child), story(logs, pid=grandchild)) == ("+child1 -child1", "+child0 -child0")
    check_each_process_has_whole_logs(logs, [run.process.pid, child, grandchild])


@any_start_method
@pytest.mark.parametrize("pool", ["context.Pool(3)", "context.Pool(3, maxtasksperchild=2)",
                                  "ProcessPoolExecutor(3, context)"])
def test_pools_lose_nothing(python, logs, method, pool):
    run = python(f"""
        from concurrent.futures import ProcessPoolExecutor

        @scope
        def task(number):
            return os.getpid()

        if __name__ == "__main__":
            start()
            context = multiprocessing.get_context(sys.argv[1])
            with {pool} as pool:
                print(*pool.map(task, range(200)))
    """, method)
    tasks = Counter(map(int, run.out.split()))
    assert Counter(line["pid"] for line in logs.lines(type="scope_end")) == tasks
    check_each_process_has_whole_logs(logs, [run.process.pid, *tasks])


@any_start_method
@pytest.mark.parametrize("handler, code", [("None", -signal.SIGTERM), ("lambda *_: os._exit(7)", 7)])
def test_a_child_that_calls_init_and_is_terminated(python, logs, method, handler, code):
    python(f"""
        import time

        def child(line):
            handler = {handler}
            if handler:
                signal.signal(signal.SIGTERM, handler)
            start()
            with scope("stuck"):
                line.send("ready")
                while True:
                    time.sleep(0.01)

        if __name__ == "__main__":
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context(sys.argv[1]).Process(target=child, args=(theirs,))
            process.start()
            ours.recv()
            process.terminate()
            process.join()
            assert process.exitcode == {code}
    """, method)
    assert logs.gist() == ["init", "scope_begin stuck", "scope_unfinished stuck", "shutdown"]


@forks
def test_a_bare_fork_leaves_its_parents_scope_alone(python, logs):
    run = python("""
        start()
        with scope("parent"):
            pid = os.fork()
            if pid:
                assert os.WEXITSTATUS(os.waitpid(pid, 0)[1]) == 5
        if not pid:
            mark("child")
            pickle.loads(pickle.dumps(os._exit))(5)
        assert inspect.isbuiltin(os._exit)
        print(pid)
    """)
    assert story(logs, pid=run.process.pid) == "+parent -parent"
    assert story(logs, pid=int(run.out)) == "+child -child"
    check_each_process_has_whole_logs(logs, [run.process.pid, int(run.out)])


def test_other_programs_inherit_nothing(python, logs):
    python("""
        import subprocess
        start()
        subprocess.run([sys.executable, "-c", "import gpuwhy\\nwith gpuwhy.scope('other'): pass"], check=True)
    """)
    assert logs.gist() == ["init", "shutdown"]


def test_probes_under_run(launch, script):
    signals = launch(*script("""
        gpuwhy.Gauge("depth").set(2.5)
        gpuwhy.Counter("bytes", {"a": "1", "b": "2"}).add()
        gpuwhy.Counter("bytes", tags={"b": "2", "a": "1"}).add(2**40)
        gpuwhy.Counter("odd\\0\\udc80", {'"': "\\n"}).add(2**64 - 1)
        step, ops = gpuwhy.Histogram("step"), gpuwhy.Profile("ops")
        for value in 10, 30:
            step.record(value)
            ops.add("norm", value)
    """)).finish()
    assert signals.stats("depth") == {"value": 2.5}
    assert signals.stats("bytes", a="1", b="2") == {"total": 2**40 + 1}
    assert signals.stats(r"odd\x00\udc80", **{'"': "\n"}) == {"total": 2**64 - 1}
    assert [signals.stats("step")[key] for key in ("count", "sum", "min", "max")] == [2, 40, 10, 30]
    assert signals.stats("ops") == {"frames": [{"name": "norm", "value": 40, "samples": 2}]}


@any_start_method
def test_a_child_counts_from_zero(launch, script, method):
    signals = launch(*script("""
        if __name__ == "__main__":
            items = gpuwhy.Counter("items", {"stage": "load"})
            items.add(100)
            process = multiprocessing.get_context(sys.argv[1]).Process(target=items.add, args=(5,))
            process.start()
            process.join()
    """), method).finish()
    assert signals.totals("items") == [5, 100] and len(signals.named("items", stage="load")) == 2


def test_probes_refuse_bad_values_and_idle_past_the_limit(launch, script):
    signals = launch(*script("""
        from gpuwhy import Counter, Gauge, Histogram, Profile
        for function in Counter("n").add, Histogram("h").record, lambda value: Profile("p").add("f", value):
            refuses(ValueError, "from 0 to 2**64 - 1, not -1", function, -1)
            refuses(ValueError, "from 0 to 2**64 - 1", function, 2**64)
            refuses(TypeError, "integer", function, 0.5)
        refuses(TypeError, "number", Gauge("g").set, "1")
        refuses(ValueError, "empty", Profile("p").add, "", 1)
        refuses(TypeError, "frame's name must be a str", Profile("p").add, 1, 1)
        refuses(ValueError, "'n' is a counter already", Gauge, "n")
        refuses(ValueError, "empty", Gauge, "")
        refuses(ValueError, "at most 8 tags", Gauge, "g", dict.fromkeys("abcdefghi", ""))
        refuses(ValueError, "at most 2048 bytes", Gauge, "g", {"k": "v" * 2045})
        refuses(TypeError, "the tag 'rank' must be a str", Gauge, "g", {"rank": 0})
        refuses(TypeError, "mapping", Gauge, "g", "rank")
        Gauge("g", {"k": "v" * 2044})
        for number in range(4096):
            Counter("many", {"number": str(number)}).add()
    """)).finish()
    assert signals.totals("n") == [0] and signals.totals("gpuwhy_probe_dropped_instruments") == [5]


def test_a_threads_scopes_and_its_stacks_are_exported_on_two_tracks(launch, gpuwhy, script):
    """The slices of one track must nest, which these do not."""
    run = launch(*script("with scope('epoch'): print(flush=True); sys.stdin.read()"))
    stacks = run.folder / "x-stacks.ndjson"
    wait_for(lambda: run.run.out and stacks.exists() and "program.py" in stacks.read_text())
    run.finish()
    trace = json.loads(gpuwhy.exactly(GPUWHY, "export", run.run.prefix, "-o", "-").finish().out)
    scopes, frames = ({event["tid"] for event in trace["traceEvents"] if event["cat"] == kind}
                      for kind in ("scope", "stack"))
    assert scopes and frames and not scopes & frames
