# A nodes file for `fairsteer place`, `simulate` and `report`. The speeds and watts are examples: give your own.
nodes:
  new[01-16]: {gpus: 8, cpus: 64, memory: 1T, features: [a100]}
  old[01-14]: {gpus: 8, cpus: 48, memory: 512, features: [v100]}
  old[15-16]: {gpus: 8, cpus: 48, memory: 512, features: [v100, isolation]}
  cpu[1-4]: {cpus: 128, memory: 512, features: [high-cpu]}
power_down_after: 10m
placement:
  pools: {gpu: [a100], standard: [v100]}
  hardware:
    a100: {speed: {ai: 1.7}, idle_watts: 900, gpu_watts: 330}
    v100: {idle_watts: 600, gpu_watts: 250}
    high-cpu: {speed: {compute: 1.3}, idle_watts: 200}
