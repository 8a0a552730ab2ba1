"""A stock Trainer, with no word of metrics. A large LEARNING_RATE makes it diverge."""

import os

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

set_seed(0)
config = GPT2Config(vocab_size=64, n_positions=8, n_embd=16, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
arguments = TrainingArguments(
    output_dir=os.environ["CHECKPOINT_DIR"],
    max_steps=60,
    logging_steps=int(os.environ.get("LOGGING_STEPS", "10")),
    learning_rate=float(os.environ["LEARNING_RATE"]),
    use_cpu=True,
)
dataset = [{"input_ids": row, "labels": row} for row in torch.arange(64).reshape(-1, 8)]
Trainer(model=GPT2LMHeadModel(config), args=arguments, train_dataset=dataset).train()
