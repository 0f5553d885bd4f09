# A small Japanese dictionary that trains in seconds. Its lexicon and sentences were written for
# this project and are model-labelled: they show the formats, and are no benchmark.
# Paths are relative to this file.
seed: example/seed
corpus: example/train.txt
dev: example/dev.txt
levels: [0, 1, 5]
