# Hugging Face's Trainer and Lightning, with PyTorch for the CPU, for the strikes.
tiers=(nodes)
conda=(python=3.12 'pytorch=*=cpu_generic*' transformers accelerate lightning)
