"""Tiny random checkpoints in open_clip's layouts, against a forward pass in plain torch."""

import json
from collections import OrderedDict

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from tiny_models import save_image_text_model
from torch import nn

from kinoseek.core.errors import ModelError
from kinoseek.core.types import Framing
from kinoseek.models.checkpoints.loading import load_model
from kinoseek.models.naming import resolve

WIDTH, DIM, LENGTH, WORDS, SIZE, PATCH = 48, 24, 12, 4000, 32, 16
TEXT = {"context_length": LENGTH, "vocab_size": WORDS, "width": WIDTH, "heads": 2, "layers": 2}
NATIVE = {
    "embed_dim": DIM,
    "vision_cfg": {"image_size": SIZE, "patch_size": PATCH, "width": WIDTH, "head_width": 16, "layers": 2},
    "text_cfg": TEXT,
}
SIGLIP = {
    "embed_dim": WIDTH,
    "custom_text": True,
    "init_logit_bias": -10,
    "vision_cfg": {"image_size": SIZE, "timm_model_name": "vit_base_patch16_siglip_224"}
    | {"timm_pool": "map", "timm_proj": "none"},
    "text_cfg": TEXT
    | {"no_causal_mask": True, "proj_bias": True, "pool_type": "last", "hf_tokenizer_name": "beside/the-weights"}
    | {
        "tokenizer_kwargs": {"clean": "canonicalize"},
        "norm_kwargs": {"eps": 0.01},
        "act_kwargs": {"approximate": "tanh"},
    },
}


class QuickGELU(nn.Module):
    def forward(self, x):
        return x * torch.sigmoid(1.702 * x)


def holder(**parts):
    """A tuple is the shape of a parameter."""
    module = nn.Module()
    for name, part in parts.items():
        setattr(module, name, nn.Parameter(torch.empty(part)) if isinstance(part, tuple) else part)
    return module


def mlp(first, activation, second):
    return nn.Sequential(OrderedDict({first: nn.Linear(WIDTH, 80), "act": activation, second: nn.Linear(80, WIDTH)}))


def transformer(heads, activation, eps=1e-5):
    def block():
        norms = {name: nn.LayerNorm(WIDTH, eps) for name in ("ln_1", "ln_2")}
        attention = nn.MultiheadAttention(WIDTH, heads, batch_first=True)
        return holder(attn=attention, mlp=mlp("c_fc", activation, "c_proj"), **norms)

    return holder(resblocks=nn.ModuleList([block(), block()]))


def through(stack, x, mask=None):
    for block in stack.resblocks:
        x = x + block.attn(*[block.ln_1(x)] * 3, attn_mask=mask)[0]
        x = x + block.mlp(block.ln_2(x))
    return x


def text_parts(activation, projection, eps=1e-5):
    return {
        "token_embedding": nn.Embedding(WORDS, WIDTH),
        "positional_embedding": (LENGTH, WIDTH),
        "transformer": transformer(2, activation, eps),
        "ln_final": nn.LayerNorm(WIDTH, eps),
        "text_projection": projection,
    }


def read(text, ids, mask=None):
    return text.ln_final(through(text.transformer, text.token_embedding(ids) + text.positional_embedding, mask))


def native(activation, custom_text=False):
    visual = holder(
        conv1=nn.Conv2d(3, WIDTH, PATCH, PATCH, bias=False),
        class_embedding=(WIDTH,),
        positional_embedding=(5, WIDTH),
        ln_pre=nn.LayerNorm(WIDTH),
        transformer=transformer(3, activation),
        ln_post=nn.LayerNorm(WIDTH),
        proj=(WIDTH, DIM),
    )
    parts = text_parts(activation, (WIDTH, DIM))
    model = holder(visual=visual, logit_scale=(), **{"text": holder(**parts)} if custom_text else parts)

    def forward(pixels, ids):
        patches, text = visual.conv1(pixels).flatten(2).mT, model.text if custom_text else model
        tokens = torch.cat([visual.class_embedding.expand(len(pixels), 1, -1), patches], 1)
        seen = through(visual.transformer, visual.ln_pre(tokens + visual.positional_embedding))
        words = read(text, ids, torch.ones(LENGTH, LENGTH).triu(1).bool())[range(len(ids)), ids.argmax(1)]
        return visual.ln_post(seen[:, 0]) @ visual.proj, words @ text.text_projection

    return model, forward


def siglip():
    gelu = nn.GELU("tanh")

    def linear(times=1):
        return nn.Linear(WIDTH, times * WIDTH)

    def norm():
        return nn.LayerNorm(WIDTH, 1e-6)

    def attend(*parts):
        heads = (part.unflatten(-1, (12, -1)).transpose(1, 2) for part in parts)
        return F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)

    blocks = nn.ModuleList(
        holder(norm1=norm(), attn=holder(qkv=linear(3), proj=linear()), norm2=norm(), mlp=mlp("fc1", gelu, "fc2"))
        for _ in range(2)
    )
    pool = holder(
        latent=(1, 1, WIDTH), q=linear(), kv=linear(2), proj=linear(), norm=norm(), mlp=mlp("fc1", gelu, "fc2")
    )
    embed = holder(proj=nn.Conv2d(3, WIDTH, PATCH, PATCH))
    trunk = holder(patch_embed=embed, pos_embed=(1, 4, WIDTH), blocks=blocks, norm=norm(), attn_pool=pool)
    text = holder(**text_parts(gelu, linear(), 0.01))

    def forward(pixels, ids):
        x = embed.proj(pixels).flatten(2).mT + trunk.pos_embed
        for block in blocks:
            x = x + block.attn.proj(attend(*block.attn.qkv(block.norm1(x)).chunk(3, -1)))
            x = x + block.mlp(block.norm2(x))
        x = pool.proj(attend(pool.q(pool.latent).expand(len(x), -1, -1), *pool.kv(trunk.norm(x)).chunk(2, -1)))
        return (x + pool.mlp(pool.norm(x)))[:, 0], text.text_projection(read(text, ids)[:, -1])

    return holder(visual=holder(trunk=trunk), text=text, logit_scale=(), logit_bias=()), forward


def save(folder, model, settings, pictures=None):
    save_image_text_model(folder, "clip")
    for name in ("config.json", "preprocessor_config.json", "model.safetensors"):  # only the tokenizer stays
        (folder / name).unlink()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.3)
    safetensors.torch.save_model(model, folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": settings, "preprocess_cfg": pictures or {}}))
    return folder


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (lambda: native(nn.GELU()), NATIVE),
        (lambda: native(QuickGELU(), custom_text=True), NATIVE | {"quick_gelu": True, "custom_text": True}),
        (siglip, SIGLIP),
    ],
)
@torch.no_grad()
def test_vectors_agree_with_a_plain_forward_pass(build, settings, tmp_path):
    reference, forward = build()
    model = load_model(save(tmp_path, reference, settings))
    ids = torch.from_numpy(model.tokenizer.truncated(["a dog", "two men chat across a table"]))
    pictures, texts = forward(pixels := torch.randn(2, 3, SIZE, SIZE), ids)
    torch.testing.assert_close(model.module.encode_video(pixels[:, None]), F.normalize(pictures), atol=1e-5, rtol=0)
    torch.testing.assert_close(model.module.encode_text(ids), texts, atol=1e-5, rtol=0)
    assert model.spec.dim == texts.shape[1] and model.spec.framing == Framing(SIZE, 1.0, "bicubic")


def test_preprocessing_and_identity_follow_the_files(tmp_path):
    pictures = {"mean": [0.5] * 3, "std": [0.25] * 3, "interpolation": "bilinear", "resize_mode": "squash"}
    reference, _ = siglip()
    model, before = load_model(save(tmp_path, reference, SIGLIP, pictures)), resolve(tmp_path)
    assert (model.spec.framing, model.spec.mean, model.spec.std) == (Framing(SIZE), (0.5,) * 3, (0.25,) * 3)
    assert model.tokenizer.truncated(["A Dog!"]).tolist() == model.tokenizer.truncated(["a dog"]).tolist()
    reference.visual.trunk.gamma = nn.Parameter(torch.ones(WIDTH))
    safetensors.torch.save_model(reference, tmp_path / "open_clip_model.safetensors")
    assert resolve(tmp_path).revision != before.revision
    with pytest.raises(ModelError, match=r"unexpected.*gamma"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("settings", "tower", "change", "cause"),
    [
        (NATIVE, "vision_cfg", {"layers": [3, 4, 6, 3]}, "vision_cfg.layers"),
        (NATIVE, "vision_cfg", {"timm_model_name": "convnext_base"}, "convnext_base"),
        (NATIVE, "vision_cfg", {"pool_type": "avg"}, "pool_type"),
        (NATIVE, "vision_cfg", {"final_ln_after_pool": True}, "final_ln_after_pool"),
        (NATIVE, "text_cfg", {"hf_model_name": "xlm-roberta-base"}, "hf_model_name"),
        (NATIVE, "text_cfg", {"no_causal_mask": True}, "no_causal_mask"),
        (SIGLIP, "vision_cfg", {"timm_model_name": "vit_pe_core_base_patch16_224"}, "vit_pe_core"),
        (SIGLIP, "vision_cfg", {"timm_proj": "linear"}, "timm_proj"),
    ],
)
def test_other_architectures_are_refused(settings, tower, change, cause, tmp_path):
    changed = settings | {tower: settings[tower] | change}
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": changed}))
    with pytest.raises(ModelError, match=f"not supported.*{cause}"):
        load_model(tmp_path)
