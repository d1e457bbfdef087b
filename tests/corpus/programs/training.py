"""Training loops with the usual company: progress bars, loggers, debuggers and reward functions."""

import asyncio
import collections
import concurrent.futures
import faulthandler
import gc
import itertools
import os
import pdb
import queue
import re
import signal
import threading
import time
import tty

import card
import parts

CASES = {
    "collects_garbage_each_step": {"status": ["losing_time"], "root_causes": ["cpu_bound"],
                                   "window_ms": 1000},
    "history_synced_each_step": {"status": ["losing_time"], "root_causes": ["disk_io"]},
    "verbose_over_slow_terminal": {"status": ["losing_time"], "root_causes": ["terminal_wait"],
                                   "outside": True},
    "judge_scores_rollouts": {"status": ["losing_time"], "root_causes": ["network_wait"], "outside": True},
    "breakpoint_before_validation": {"status": ["hung"], "root_causes": ["terminal_wait"], "outside": True,
                                     "attach_s": 2, "watch_s": 8},
    "progress_monitor_deadlocks": {"status": ["hung"], "root_causes": ["lock_wait"]},
    "reply_parser_backtracks": {"status": ["hung"], "root_causes": ["cpu_bound"], "window_ms": 500},
    "judging_overlaps_rollouts": {"status": ["healthy"], "outside": True},
    "brief_logging_dips": {"status": ["healthy"], "window_ms": 100},
}


def every(period_s, name, action):
    def repeat():
        while True:
            threading.Event().wait(period_s)
            action()
    card.start_thread(name, repeat)


def start_heartbeat():
    every(0.5, "heartbeat", lambda: card.put(".", alive=time.time()))


def generate(gpu, tokens):
    for _ in range(tokens):
        gpu.step(0.02)


def collects_garbage_each_step():
    """Full collections of a large heap follow every step, and take a quarter of the time.
    https://github.com/cherise215/Cooperative_Training_and_Latent_Space_Data_Augmentation/issues/2"""
    samples = itertools.cycle([[number] for number in range(100000)])
    loader = parts.Loader(lambda: card.compute(0.01), workers=2, start_worker=parts.innocent)
    gpu = card.attach(vram_mib=5200)
    start_heartbeat()
    card.culprit()
    for _ in parts.during(11):
        next(samples).append(loader.next())
        parts.train_step(gpu, 0.15)
        for _ in parts.during(0.045):
            gc.collect()


def history_synced_each_step():
    """The tracker's thread syncs its files after every row, and its short queue holds the trainer back.
    https://github.com/wandb/wandb/issues/950"""
    rows = queue.Queue(4)

    def write():
        card.culprit()
        with open("history", "wb", buffering=0) as history:
            while row := rows.get():
                history.truncate(0)
                for _ in parts.during(0.11):
                    history.write(row)
                    os.fsync(history.fileno())
    card.start_thread("tracker", write)
    parts.train(card.attach(blocking=True), 11, lambda: rows.put(bytes(4096)), step_s=0.045)


def verbose_over_slow_terminal():
    """Every short step prints a long line, to a terminal that shows them more slowly than they come.
    https://github.com/keras-team/keras/issues/102"""
    os.dup2(parts.open_terminal(), 1)
    gpu = card.attach(vram_mib=1400)
    card.culprit()
    for number, _ in enumerate(parts.during(11)):
        gpu.step(0.012)
        print(f"batch {number}".ljust(1000, "="), flush=True)


def verbose_over_slow_terminal_outside():
    screen, line = os.openpty()
    tty.setraw(line)
    os.symlink(os.ttyname(line), "terminal")
    while shown := os.read(screen, 1024):
        time.sleep(len(shown) / 40000)


def judge_scores_rollouts():
    """After each rollout, an event loop awaits four verdicts of a remote judge before the update can begin.
    https://github.com/huggingface/trl/issues/3426"""
    async def score():
        reader, writer = await asyncio.open_connection(*parts.ADDRESS)
        writer.write(b"GET /score HTTP/1.0\r\n\r\n")
        await reader.read()
        writer.close()

    async def learn():
        for _ in parts.during(10.5):
            generate(gpu, 40)
            await asyncio.gather(*(score() for _ in range(4)))
            parts.train_step(gpu, 0.3)
    gpu = card.attach(vram_mib=14000)
    start_heartbeat()
    card.culprit()
    asyncio.run(learn())


def judging_overlaps_rollouts():
    """Healthy: a pool's threads wait for the same slow judge nearly all the time, but the trainer only ever
    needs a verdict that it asked for two rollouts ago. https://github.com/verl-project/verl/pull/2854"""
    gpu, pending = card.attach(vram_mib=14000), collections.deque()
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for _ in parts.during(10):
            generate(gpu, 20)
            pending.append(pool.submit(parts.fetch, "/score"))
            if len(pending) > 2:
                pending.popleft().result()
                parts.train_step(gpu, 0.15)
        parts.train(gpu, 0.7)


def judge_slowly():
    parts.serve_slowly(0.6)


judge_scores_rollouts_outside = judging_overlaps_rollouts_outside = judge_slowly


def breakpoint_before_validation():
    """A forgotten breakpoint opens the debugger on a terminal that nobody watches. The heartbeat goes on.
    https://github.com/LetterLiGo/SafeEar/issues/24"""
    signal.alarm(14)
    loader = parts.Loader(lambda: card.compute(0.02), workers=2, start_worker=parts.innocent)
    gpu = card.attach(vram_mib=8000)
    for descriptor in 0, 1:
        os.dup2(parts.open_terminal(), descriptor)
    start_heartbeat()
    parts.train(gpu, 3.5, loader.next)
    card.culprit()
    pdb.set_trace()
    parts.train(gpu, 2, loader.next)


breakpoint_before_validation_outside = parts.offer_terminal


def progress_monitor_deadlocks():
    """The progress bar's monitor takes the bar's lock twice, and the trainer queues up behind it until a
    watchdog exits. https://github.com/tqdm/tqdm/issues/469"""
    bar = threading.Lock()

    def close_old_bar():
        card.culprit()
        with bar, bar:
            pass

    def update():
        faulthandler.dump_traceback_later(6.5, exit=True, file=stacks)
        with bar:
            card.put(".", progress=time.time())
    gpu = card.attach(vram_mib=6000, blocking=True)
    start_heartbeat()
    every(4.5, "tqdm_monitor", close_old_bar)
    card.culprit()
    with open("stacks", "w") as stacks:
        parts.train(gpu, card.FOR_EVER_S, update)


def reply_parser_backtracks():
    """The sixth reply is cut off in a tool call, and the pattern that parses it backtracks for ever.
    https://github.com/huggingface/trl/issues/5415"""
    signal.alarm(12)
    gpu, calls = card.attach(vram_mib=13000), re.compile(r"(<call>.*?</call>)+$")
    start_heartbeat()
    card.culprit()
    for number in itertools.count(1):
        generate(gpu, 30)
        calls.match("<call>add</call>" * 60 + "<call>a" * (number == 6))
        parts.train_step(gpu, 0.18)


def brief_logging_dips():
    """Healthy: every 2.5 s the load dips for a moment while summaries are made, which costs about 3%.
    https://github.com/ZX-Yin/ms-nerf/issues/3"""
    gpu = card.attach(vram_mib=12300)
    for _ in range(4):
        for _ in range(100):
            gpu.launch(0.025)
        gpu.synchronize()
        card.compute(0.08, holds_gil=True)
        card.put(".", summary=time.time())


if __name__ == "__main__":
    parts.main(globals())
