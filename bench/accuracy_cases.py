"""The programs of the accuracy suite: each is its true root cause, its course and its settings."""

from typing import Dict, List, NamedTuple


class Case(NamedTuple):
    truth: str
    course: str  # episodes, brief, steady or healthy
    words: str

    @property
    def settings(self) -> Dict[str, str]:
        return dict(word.split("=") for word in self.words.split())

    @property
    def name(self) -> str:
        return f"{self.course}-" + "-".join(self.settings.values()).replace(",", "+")


TABLE = """
none            healthy  route=direct wait=spin window=167
none            healthy  route=direct wait=block window=1000 decoys=spinner,pool,traffic
none            healthy  route=pipe wait=spin window=100 decoys=heartbeat,traffic
none            healthy  route=queue,socket wait=block window=500 decoys=child,pool
none            healthy  route=lock wait=spin window=0 host=2
none            healthy  route=pipe,restart wait=block window=167
none            healthy  route=direct wait=spin gpu=none decoys=heartbeat
none            healthy  python=queue slow=cpu wait=spin window=250
cpu_bound       episodes route=direct slow=cpu wait=spin window=167 delay=400 decoys=pool
cpu_bound       episodes route=direct slow=cpu wait=block window=1000 decoys=spinner
cpu_bound       steady   route=direct slow=cpu wait=spin window=500 decoys=heartbeat
cpu_bound       steady   route=direct slow=cpu wait=block window=167 decoys=traffic
cpu_bound       episodes route=lock slow=cpu wait=block window=167 delay=600 decoys=spinner,pool
cpu_bound       episodes route=lock slow=cpu wait=spin gpu=none delay=600 feeder=thread
cpu_bound       steady   route=lock slow=cpu wait=spin window=1000 decoys=heartbeat names=none
cpu_bound       episodes route=queue slow=cpu wait=block window=250 delay=80 decoys=spinner names=none
cpu_bound       steady   route=queue slow=cpu wait=block window=500 delay=50 decoys=heartbeat,pool
cpu_bound       episodes route=pipe slow=cpu wait=block window=500 delay=80 decoys=child workers=1
cpu_bound       steady   route=pipe slow=cpu wait=block window=167 workers=4 delay=80
cpu_bound       steady   route=queue,socket slow=cpu wait=spin window=1000 delay=50 workers=1
cpu_bound       steady   route=pipe slow=cpu wait=block window=250 delay=50 workers=1 decoys=child names=none
cpu_bound       steady   route=pipe,restart slow=cpu wait=block window=500 delay=50 workers=1
cpu_bound       episodes python=gil slow=cpu wait=spin window=167
cpu_bound       steady   python=gil slow=cpu wait=block window=500
cpu_bound       steady   python=queue slow=cpu wait=block window=1000
sleeping        episodes route=direct slow=sleep wait=spin window=500 delay=400 decoys=spinner
sleeping        episodes route=direct slow=sleep wait=block window=100 delay=400 decoys=traffic,heartbeat
sleeping        steady   route=direct slow=sleep wait=spin window=167 decoys=pool,traffic
sleeping        steady   route=direct slow=sleep wait=block window=1000 decoys=spinner
sleeping        steady   route=direct wait=spin window=500 period=50
sleeping        steady   route=direct slow=sleep wait=spin window=0 delay=27
cpu_bound       steady   route=direct slow=cpu wait=block window=0 delay=29.5
sleeping        episodes route=lock slow=sleep wait=spin window=1000 delay=600 decoys=spinner
sleeping        episodes route=pipe slow=sleep wait=spin window=167 delay=60 workers=4 decoys=child
sleeping        steady   route=queue slow=sleep wait=spin window=250 delay=50 decoys=spinner,heartbeat
sleeping        steady   route=pipe,restart slow=sleep wait=spin window=167 delay=50
sleeping        episodes python=queue slow=sleep wait=spin window=500
disk_io         episodes route=direct slow=write wait=spin window=167 delay=500
disk_io         brief    route=direct slow=write wait=block window=167 delay=200 decoys=spinner
disk_io         steady   route=direct slow=read wait=spin window=500 decoys=heartbeat
disk_io         episodes route=pipe slow=read wait=spin window=1000 delay=80 decoys=pool
disk_io         steady   route=queue,pipe slow=mmap wait=block window=167 delay=50
disk_io         episodes route=lock slow=read wait=block window=0 delay=600 decoys=spinner
network_wait    episodes route=direct slow=net wait=block window=250 delay=500 decoys=traffic
network_wait    steady   route=direct slow=net wait=spin window=1000 decoys=spinner
network_wait    steady   route=socket slow=net wait=block window=167 delay=50 workers=4
network_wait    episodes route=queue,pipe slow=net wait=spin window=500 delay=100 decoys=heartbeat
cpu_starved     episodes route=direct wait=block window=167 host=4 step=16 outside=hogs
cpu_starved     steady   route=direct wait=block window=500 host=4 step=16 outside=hogs
cpu_starved     episodes route=direct wait=spin window=250 outside=quota
memory_pressure episodes route=direct slow=thrash wait=block window=167 delay=300 outside=memory
stopped         episodes route=direct wait=spin window=167 outside=stop decoys=heartbeat
stopped         episodes route=pipe wait=block window=500 workers=1 outside=stop
paced           steady   route=direct wait=spin window=500 step=6 period=16.6667
paced           steady   route=direct wait=block window=167 step=3 period=8.3333 cap=relative
"""

TORCH_TABLE = """
none            healthy  python=torch slow=cpu wait=spin window=500
cpu_bound       steady   python=torch slow=cpu wait=spin window=500
sleeping        episodes python=torch slow=sleep wait=spin window=250
"""


def cases_of(table: str) -> List[Case]:
    return [Case(*line.split(maxsplit=2)) for line in table.strip().splitlines()]
