# Hugging Face's Trainer and Lightning, with PyTorch for the CPU, for their examples and the strikes.
tiers=(nodes slow)
conda=(python=3.12 'pytorch=*=cpu_generic*' transformers accelerate lightning)
