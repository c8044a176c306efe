# Trains three models on the same data, and reports on them.
# Try `fairsteer workflow plan examples/workflow.yaml --max-gpus 8`.
version: 1
name: ensemble
deadline: 14h
tasks:
  fetch:
    command: [python, fetch.py, --to, raw]
    runtime: 30m
  prepare:
    command: python prepare.py raw > prepared.parquet
    runtime: 1h
    cpus: 8
    memory: 16G
    after: fetch

  train-small: &train
    command: [python, train.py, small]
    runtime: 2h
    gpus: 2
    cpus: 4
    after: prepare
  train-medium: {<<: *train, command: [python, train.py, medium], runtime: 4h, gpus: 4}
  train-large:  {<<: *train, command: [python, train.py, large], runtime: 8h, gpus: 4, time_limit: 12h}

  score-small:  {command: [python, score.py, small], runtime: 20m, gpus: 1, after: train-small}
  score-medium: {command: [python, score.py, medium], runtime: 30m, gpus: 1, after: train-medium}
  score-large:  {command: [python, score.py, large], runtime: 50m, gpus: 1, after: train-large}

  blend:
    command: [python, blend.py]
    runtime: 40m
    gpus: 1
    after: [score-small, score-medium, score-large]
  report:
    command: [python, report.py]
    runtime: 10m
    after: blend
