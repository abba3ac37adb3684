from rulegen import bench


def test_backend_label_is_escaped(corpus):
    report = bench.replay(corpus, {r"a_b | \input{x} 5%": "bitset"})
    assert r"a\_b \textbar{} \textbackslash{}input\{x\} 5\%" in bench.format_latex(report)
    assert r"a\_b \| \\input{x} 5%" in bench.format_markdown(report)
