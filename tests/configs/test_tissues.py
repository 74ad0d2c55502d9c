import pytest

from fmtct.configs.tissues import tissue_names, tissue_optics
from fmtct.core.errors import InputError


@pytest.mark.parametrize(("nm", "oxy", "deoxy"), [(680, 277.6, 2407.92), (800, 816, 761.72)])
def test_blood_absorbs_as_prahls_extinctions_say(nm, oxy, deoxy):
    """They are decadic, in 1/(M cm). Blood holds 150 g/l of haemoglobin, 75% saturated."""
    per_mm = 2.303 * (0.75 * oxy + 0.25 * deoxy) * 150 / 64_500 / 10
    assert tissue_optics("blood", nm).mua == pytest.approx(per_mm, rel=0.02)
    assert tissue_optics("liver", nm).mua == pytest.approx(0.3 * per_mm, rel=0.02)


@pytest.mark.parametrize(
    ("tissue", "musp"), [("skeletal_muscle", 0.412), ("heart", 0.944), ("liver", 0.668)]
)
def test_scattering_at_680_nm_is_that_of_the_scbo_papers_table(tissue, musp):
    assert tissue_optics(tissue, 680).musp == pytest.approx(musp, rel=0.01)


def test_a_tumour_has_optics_in_either_spelling():
    assert tissue_optics("tumor", 800) == tissue_optics("tumour", 800)


@pytest.mark.parametrize("tissue", tissue_names())
def test_scattering_falls_across_the_whole_range(tissue):
    red, infrared = tissue_optics(tissue, 600), tissue_optics(tissue, 850)
    assert 0.2 < infrared.musp < red.musp < 3
    assert min(red.mua, infrared.mua) > 0


def test_other_soft_tissue_scatters_more_than_skeletal_muscle_alone():
    skeletal, blend = (tissue_optics(name, 800).musp for name in ("skeletal_muscle", "muscle"))
    assert skeletal < 0.3 and blend > 0.7


@pytest.mark.parametrize(
    ("tissue", "wavelength_nm", "cause"), [("livre", 700, "livre"), ("liver", 560, "600 to 850")]
)
def test_what_the_table_lacks_is_refused(tissue, wavelength_nm, cause):
    with pytest.raises(InputError, match=cause):
        tissue_optics(tissue, wavelength_nm)
