"""PLINK files, which are written here bit by bit as the format's description has it."""

import pickle

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError
from hiersel.data.plink import read_plink
from hiersel.data.table import Table

N, P = 301, 12


def write(stem, X, ids, people=None):
    bits = np.full((X.shape[1], -(-len(X) // 4) * 4), 0)
    bits[:, : len(X)] = np.select([X == 2, X == 1, X == 0], [0b00, 0b10, 0b11], 0b01).T
    packed = bits.reshape(len(bits), -1, 4) @ [1, 4, 16, 64]
    stem.with_name(f"{stem.name}.bed").write_bytes(b"\x6c\x1b\x01" + packed.astype(np.uint8).tobytes())
    lines = {
        "bim": [f"7\t{name}\t0\t{100 * j}\tA\tG\n" for j, name in enumerate(ids)],
        "fam": [f"f {each} 0 0 1 -9\n" for each in people or range(len(X))],
    }
    for suffix, own in lines.items():
        stem.with_name(f"{stem.name}.{suffix}").write_text("".join(own))
    return stem


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return np.where(rng.random((N, P)) < 0.02, np.nan, rng.binomial(2, 0.4, (N, P)))


@pytest.fixture
def stem(tmp_path, X):
    return write(tmp_path / "study.v2", X, [f"rs{j}" for j in range(P)])


@pytest.fixture
def covariates(X):
    rng = np.random.default_rng(1)
    site, product = rng.choice(list("abc"), N), np.nan_to_num((X[:, 2] - 0.8) * (X[:, 9] - 0.8))
    return pd.DataFrame({"y": 2 * product + (site == "b") + rng.normal(size=N), "site": site})


def test_a_file_gives_the_fit_of_its_numbers(stem, X, covariates, tmp_path):
    stranger = pd.DataFrame({"y": [1.0], "site": "z"}, index=[999])
    data = read_plink(f"{stem}.bed", pd.concat([covariates, stranger]).sample(frac=1, random_state=0))
    plain = covariates.join(pd.DataFrame(X).add_prefix("rs")).rename(index=str)
    pd.testing.assert_frame_equal(data.astype(plain.dtypes), plain, check_index_type=False)
    fit, expected = (hiersel.forward("y ~ .^2", each) for each in (data, plain))
    assert fit.terms == ["site", "rs2", "rs9", "rs2:rs9"]
    pd.testing.assert_series_equal(fit.params, expected.params)
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(
        hiersel.load(tmp_path / "fit").predict(data[:40]), expected.predict(plain[:40])
    )


def test_the_genotypes_are_held_once(stem, covariates):
    data = read_plink(stem, covariates).drop(columns="rs0").assign(age=1.5)
    table = hiersel.forward("y ~ .^2", data).path.training.sample.table
    assert any(np.shares_memory(slab.values, data["rs5"].array.codes) for slab in table.slabs)
    assert data["rs5"].nbytes == N


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d,
        lambda d: d[::-1],
        lambda d: d[5:50],
        lambda d: d[d.rs1 > 0],
        lambda d: d[d.columns[::-1]],
        lambda d: d.dropna(),
        lambda d: d.fillna(0),
        lambda d: d.sort_values("rs3", kind="stable"),
        lambda d: d.reindex(["3", "nobody"]),
        lambda d: pd.concat([d, d]),
        lambda d: d.assign(rs1=2 - d.rs1, rs2=d.rs2 / d.rs2.std(), rs3=np.sqrt(d.rs3)),
        lambda d: d.describe(),
        lambda d: d.groupby("rs0").mean(),
        lambda d: d.rs0.value_counts().sort_index().to_frame(),
        lambda d: d.corr(),
        lambda d: d.cumsum(),
        lambda d: d.round(),
        lambda d: pickle.loads(pickle.dumps(d)),
    ],
)
def test_the_frame_behaves_as_one_of_floats(change, stem, X):
    data = read_plink(stem)
    found, expected = change(data), change(pd.DataFrame(X, data.index, data.columns))
    np.testing.assert_allclose(found.to_numpy(dtype=float), expected)
    np.testing.assert_allclose([Table.of(found).column(name) for name in found], expected.T)


def test_editing_the_frame_changes_neither_a_copy_nor_a_table(stem, X):
    data = read_plink(stem)
    copy, table = data.copy(), Table.of(data).detached()
    data.loc["4", "rs1"] = 9
    assert data.loc["4", "rs1"] == Table.of(data).column("rs1")[4] == 9
    assert copy.loc["4", "rs1"] == table.column("rs1")[4] == X[4, 1]
    with pytest.raises(HierselError, match="astype"):
        data.loc["4", "rs1"] = 0.5


def test_repeated_and_empty_ids_get_names_of_their_own(tmp_path, X):
    ids = ["a", "a", "a_2", ".", "", "chr7_300", "a", "1:5:A:G"]
    names = read_plink(write(tmp_path / "s", X[:, :8], ids)).columns.tolist()
    assert names == ["a", "a_3", "a_2", "chr7_300_2", "chr7_400", "chr7_300", "a_4", "1:5:A:G"]


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        ("bed", lambda text: text[:-1], "914 bytes.*915. It is truncated"),
        ("bed", lambda text: b"", "truncated"),
        ("bed", lambda text: b"\x6c\x1b\x00" + text[3:], "--make-bed"),
        ("bim", lambda text: text[:-4], "Line 12 .* 4 fields"),
        ("bim", lambda text: text[text.index(b"\n") + 1 :], "11 variants"),
        ("fam", lambda text: text[text.index(b"\n") + 1 :], "300 individuals"),
        ("fam", lambda text: b"", "empty"),
    ],
)
def test_a_damaged_file_is_refused(suffix, change, message, stem):
    file = stem.with_name(f"{stem.name}.{suffix}")
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(HierselError, match=message):
        read_plink(stem)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c[2:], "no row for 2 of the 301.*'0', '1'"),
        (lambda c: c.rename(index="id{}".format), "Its index holds 'id0'"),
        (lambda c: pd.concat([c, c[:1]]), "repeated in the index.*'0'"),
        (lambda c: c.assign(rs3=1), "share a name.*'rs3'"),
        (lambda c: c.to_numpy(), "pandas frame"),
    ],
)
def test_covariates_that_do_not_match_are_refused(change, message, stem, covariates):
    with pytest.raises(HierselError, match=message):
        read_plink(stem, change(covariates))


def test_absent_files_and_ambiguous_individuals_are_refused(tmp_path, X, covariates):
    with pytest.raises(HierselError, match=r"no file .*nothing\.bed"):
        read_plink(tmp_path / "nothing")
    with pytest.raises(HierselError, match=r"repeated in .*\.fam"):
        read_plink(write(tmp_path / "s", X[:3, :1], ["a"], [0, 1, 1]), covariates)
