# mecab-crf sweep configs/example-sweep.yaml
seed: example/seed
corpus: example/train.txt
dev: example/dev.txt  # without it, the sweep cross-validates
levels: [0, 1, 5]
grid:
  lambda: [0.1, 1, 10]
  margin: [0, 2]
