"""docs/guide.md, as a reader of it follows it on the local cluster."""

import re

import pytest

from harness import CHECKOUT, program
from harness.jobs import Job
from harness.manual import FENCED, Shell, lines_of_script

ITS_IMAGE = re.compile(r"--framework pytorch --image \S+")


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_guide_leads_from_a_folder_to_a_stored_model(kube, cluster, tmp_path):
    blocks = FENCED.findall((CHECKOUT / "docs/guide.md").read_text().partition("## 1.")[2])
    shell = Shell(tmp_path, kube, path=[program("kubectl-ffdl").parent])
    (shell.folder / "train.py").write_text(blocks[0][1])
    *work, clearing = (lines_of_script("the guide", body) for _, body in blocks[1:])
    output = "".join(
        shell.run(ITS_IMAGE.sub("--framework transformers", line.text)) for lines in work for line in lines
    )

    first, second = (Job(kube, kube.get("TrainingJob", name)).status() for name in ("counter", "counter-2"))
    assert (first["phase"], first["attempt"], first["restarts"]) == ("Failed", 2, 0)
    assert first["attempts"][1]["restoredGeneration"] > 0 and "save_modle" in first["message"]
    assert "AttributeError" in output and "model.safetensors" in output
    assert (second["phase"], second.get("warnings")) == ("Completed", None)
    assert shell.run("kubectl ffdl logs counter-2").count("'loss'") <= 30 // 5, "it went back over one save"
    load = "import transformers; transformers.GPT2LMHeadModel.from_pretrained('trained/model')"
    shell.run(f'HF_HUB_OFFLINE=1 {cluster.tools}/trainers/bin/python -c "{load}"')

    shell.run(*(line.text for line in clearing))
    assert not kube.list("TrainingJob")
