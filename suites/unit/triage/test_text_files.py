import gzip
import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from harness.contract.errors import UsageError
from harness.triage.files import read_file

MATRIX = [[1.5, -2], [3, 0.25], [5, 6]]
MARKET = "%%MatrixMarket matrix "
unhurried = settings(deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "matrix.csv"

    def read(content, decimal=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        (stored,) = read_file(path, decimal)
        return stored

    return read


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2\n3,0.25\n5,6",
        "1,5;-2\r\n3;0,25\r\n5;6\r\n",
        "1.5\t-2\r3\t.25\r5\t6\r",
        "  1,5   -2\n  3  0,25\n  5     6\n",
        "1.5 | -2\n3 | 0.25\n5 | 6\n",
        '"1,5","-2"\n"3","0,25"\n"5","6"\n',
        "\ufeff1.5, −2\n\n3, 25e-2\n,\n+5, 0.6D+01\n",
        "1.5,-2,\n3,0.25,\n5,6,\n",
        ",,\n,1.5,-2\n,3,0.25\n,5,6\n",
        "Stiffness matrix, run 7\n\nu,v\n1.5,-2\n3,0.25\n5,6\n",
        "2024 export\nu v\n1.5 -2\n3 0.25\n5 6\n",
        "Matrix 3\nu v\n1.5 -2\n3 0.25\n5 6\n",
        "sep=;\nu;v\n1,5;-2\n3;0,25\n5;6\n",
        "# saved by numpy\n1.5 -2\n3 0.25 # the second row\n5 6\n",
        ",0,1\n0,1.5,-2.0\n1,3.0,0.25\n2,5.0,6.0\n",
        "0,1\n1.5,-2.0\n3.0,0.25\n5.0,6.0\n",
        '"","V1","V2"\n"1",1.5,-2\n"2",3,0.25\n"3",5,6\n',
        "name,u,v\nfirst,1.5,-2\nsecond,3,0.25\nthird,5,6\n",
        "u,v,remark\n1.5,-2,checked\n3,0.25,new\n5,6,checked\n",
        "```\n1.5,-2\n3,0.25\n5,6\n```\n",
        "[[ 1.5, -2. ],\n [ 3. , 0.25],\n [ 5. , 6. ]]\n",
        "Größe;Maß\n1,5;-2\n3;0,25\n5;6\n".encode("cp1252"),
        "u\tv\r\n1.5\t-2\r\n3\t0.25\r\n5\t6\r\n".encode("utf-16"),
        gzip.compress(b"1.5,-2\n3,0.25\n5,6", mtime=0),
        MARKET + "array real general\n% a comment\n3 2\n1.5\n3\n5\n-2\n2.5D-1\n6\n",
    ],
)
def test_one_matrix_in_many_spellings(read, content):
    assert read(content).values.tolist() == MATRIX


@pytest.mark.parametrize(
    ("content", "decimal", "values"),
    [
        ("1,2\n3,4\n", None, [[1, 2], [3, 4]]),
        ("1,2\n3,4\n", "comma", [[1.2], [3.4]]),
        ("1.5,\n3,\n", None, [[1.5], [3]]),
        ("Run 7, load\n1.5\n3\n", None, [[1.5], [3]]),
        ("load case 2\n1,5\n3,05\n", None, [[1.5], [3.05]]),
        ('"V1" "V2"\n"1" 5 6\n"2" 7 8\n', None, [[5, 6], [7, 8]]),
        ("Hankel matrix\n1 2 3\n2 3 4\n3 4 5\n", None, [[1, 2, 3], [2, 3, 4], [3, 4, 5]]),
        ("1,05\n3,4\n", None, [[1.05], [3.4]]),
        ("u,v\n1,2\n3,4\n", "comma", [[1, 2], [3, 4]]),
        ("0,1\n1.5,2.5\n", None, [[0, 1], [1.5, 2.5]]),
        ("1.234,5;2\n", None, [[1234.5, 2]]),
        ("1 234,5;2\n", None, [[1234.5, 2]]),
        ('"1,234.5",2\n', None, [[1234.5, 2]]),
        ("1,234;2\n", None, [[1.234, 2]]),
        ("1.234;2\n", "point", [[1.234, 2]]),
        ("1.234;2\n", "comma", [[1234, 2]]),
        ("(1+2j),3-4i,1 + 2im,-2j\n", None, [[1 + 2j, 3 - 4j, 1 + 2j, -2j]]),
        ("Inf,-inf\n", None, [[np.inf, -np.inf]]),
        (MARKET + "coordinate pattern symmetric\n2 2 1\n2 1\n", None, [[0, 1], [1, 0]]),
        (MARKET + "coordinate real general\n1 1 2\n1 1 2\n1 1 3\n", None, [[5]]),
    ],
)
def test_values(read, content, decimal, values):
    assert read(content, decimal).values.tolist() == values


def test_whatever_is_skipped_or_assumed_is_noted(read):
    assert "line 1" in read("u,v\n1,2\n").notes[0]
    assert "row labels" in read("p,1,2\nq,3,4\n").notes[0]
    assert "--decimal comma" in read("1,2\n3,4\n").notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "no row of numbers"),
        ("just,words\n", "no row of numbers"),
        ("1,2,3\n4,5\n6,7,8\n", "line 2 has 2 values"),
        ("1,,3\n4,5,6\n", "line 1, column 2: the value is missing"),
        ("1,2,x\n4,5,6\n", "line 1, column 3: 'x' is not a number"),
        ("x,2,3\n4,5,6\n7,8,9\n", "line 1, column 1"),
        ("1.2.3\n4\n", "line 1"),
        ("#N/A,2\n3,4\n", "'#N/A' is not a number"),
        ("NA,NA\n3,4\n", "'NA' is not a number"),
        ("1,2\n3,4\nTotal,6\n", "line 3"),
        ("(1.5),2\n", "not a number"),
        ("1_000,2\n", "not a number"),
        ("1e999,2\n", "beyond the range"),
        ("1.5;2,5\n", "decimal point"),
        ("1.234;2\n", "ambiguous"),
        ("1,234\t2\n", "ambiguous"),
        ("0,123456\n1,234567\n-2,718281\n", "ambiguous"),
        (b"1,2\0\x01", "binary"),
        (gzip.compress(b"1,2\n" * 99, mtime=0)[:-9], "truncated"),
        (MARKET + "coordinate real general\n2 2 2\n1 1 1\n", "truncated"),
        (MARKET + "coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", "too many"),
        (MARKET + "coordinate real general\n2 2 1\n0 1 1\n", "line 3: the index"),
        (MARKET + "coordinate real general\n2 2 1\n1 1 1,5\n", "line 3"),
        (MARKET + "coordinate real general\n1000000 1000000 0\n", "too large"),
        (MARKET + "coordinate real symmetric\n2 2 2\n2 1 1\n1 2 3\n", "contradict"),
        (MARKET + "array quaternion general\n1 1\n1\n", "banner"),
    ],
)
def test_a_broken_or_ambiguous_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(UsageError, match=f"matrix.csv: .*{cause}"):
        read(content)


@unhurried
@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=4)),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,"]),
    st.sampled_from(["", "A title\n", "# a comment\n\n"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_delimited_text_round_trips(read, matrix, marks, title, newline, encoding):
    delimiter, decimal = marks
    rows = (delimiter.join(f"{x:.17e}".replace(".", decimal) for x in row) for row in matrix)
    stored = read((title + newline.join(rows)).encode(encoding))
    np.testing.assert_array_equal(stored.values, matrix)


@unhurried
@given(
    arrays(st.sampled_from([float, complex]), (3, 3), elements=st.integers(-2, 2)),
    st.sampled_from(["general", "symmetric", "skew-symmetric", "hermitian"]),
    st.sampled_from([np.asarray, scipy.sparse.coo_array]),
)
def test_matrix_market_as_scipy_writes_it(read, x, symmetry, storage):
    x = x + 1j * x[::-1] if x.dtype == complex else x / 3
    mirror = {"general": 0, "symmetric": x.T, "skew-symmetric": -x.T, "hermitian": x.conj().T}
    matrix, file = x + mirror[symmetry], io.BytesIO()
    scipy.io.mmwrite(file, storage(matrix), symmetry=symmetry)
    np.testing.assert_array_equal(read(file.getvalue()).values, matrix)


@unhurried
@given(
    st.sampled_from(["", MARKET + "coordinate real symmetric\n", MARKET + "array real general\n"]),
    st.text('0123456789 ,,;..\t\n\n\n\r-+ejx"#%()[]\xa0') | st.text(),
)
def test_any_text_gives_a_matrix_or_one_line_of_explanation(read, banner, text):
    try:
        assert read(banner + text).values.ndim == 2
    except UsageError as error:
        assert "\n" not in str(error)
