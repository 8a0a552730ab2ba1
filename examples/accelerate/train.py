"""Softmax regression with Accelerate. Start it with `accelerate launch train.py`."""

import os
from pathlib import Path

import fashion
import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

accelerator = Accelerator()
print(f"rank {accelerator.process_index} of {accelerator.num_processes}", flush=True)
share = fashion.read("train", accelerator.process_index, accelerator.num_processes)
# It holds only this rank's share already, so it is not prepared.
loader = DataLoader(TensorDataset(*map(torch.from_numpy, share)), batch_size=64, shuffle=True)
model = nn.Linear(fashion.PIXELS, fashion.CLASSES)
model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 3e-3))

for images, labels in loader:
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images.to(accelerator.device)), labels.long().to(accelerator.device))
    accelerator.backward(loss)
    optimizer.step()

accelerator.wait_for_everyone()
if accelerator.is_main_process:
    trained = accelerator.unwrap_model(model).cpu()
    torch.save(trained.state_dict(), Path(os.environ["RESULT_DIR"], "model.pt"))
    fashion.conclude(trained(torch.from_numpy(fashion.read("t10k")[0])).argmax(1).numpy())
accelerator.end_training()
