"""Hugging Face's Trainer teaches a small GPT-2 to count, and resumes from its last checkpoint."""

import argparse

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

VOCABULARY, LENGTH = 8192, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--save-steps", type=int, default=100)
    options = parser.parse_args()

    set_seed(0)
    config = GPT2Config(
        vocab_size=VOCABULARY, n_positions=LENGTH, n_embd=128, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    arguments = TrainingArguments(
        output_dir=options.checkpoints,
        max_steps=options.steps,
        save_steps=options.save_steps,
        save_total_limit=2,
        per_device_train_batch_size=2,
        learning_rate=1e-3,
        use_cpu=not torch.cuda.is_available(),
        ddp_find_unused_parameters=False,
    )
    rows = torch.arange(VOCABULARY).reshape(-1, LENGTH)
    dataset = [{"input_ids": row, "labels": row} for row in rows]
    trainer = Trainer(model=GPT2LMHeadModel(config), args=arguments, train_dataset=dataset)
    set_seed(arguments.process_index)  # each rank has its own dropout

    checkpoint = get_last_checkpoint(options.checkpoints)
    print(f"starting at step {checkpoint.rpartition('-')[2] if checkpoint else 0}", flush=True)
    trainer.train(resume_from_checkpoint=checkpoint)
    trainer.save_model(options.output)


if __name__ == "__main__":
    main()
