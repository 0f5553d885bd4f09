# JUMAN's lexicon and templates on the Kyoto University Web Document Leads Corpus: MeCab's own
# model. docs/benchmarks.md says how to lay the data out in .data/.
seed: ../.data/juman-seed
corpus: ../.data/kwdlc/train.txt
dev: ../.data/kwdlc/dev.txt
levels: [0, 1, 4, 6]
