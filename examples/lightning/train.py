"""Lightning reads its node rank and master itself, but must be told the gang's shape."""

import hashlib
import os

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, x):
        return torch.nn.functional.mse_loss(self.layer(x), x.sum(dim=1, keepdim=True))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


trainer = lightning.Trainer(
    num_nodes=int(os.environ["MUSTER_SIZE"]),
    devices=int(os.environ["MUSTER_PROCS"]),
    strategy="ddp",
    max_epochs=2,
    barebones=True,
)
torch.manual_seed(0)
model = Model()
trainer.fit(model, torch.utils.data.DataLoader(torch.randn(512, 8), batch_size=16))

rank = trainer.global_rank
total = trainer.strategy.reduce(torch.tensor(rank + 1, device=trainer.strategy.root_device), reduce_op="sum")
digest = hashlib.sha256(repr(model.layer.weight.tolist()).encode()).hexdigest()[:16]
print(f"rank={rank} world={trainer.world_size} sum={total.item()} weights={digest}\n", end="", flush=True)
