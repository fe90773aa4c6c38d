import subprocess

from support.tools import ROOT


def test_the_demo_restores_the_damaged_day(icetow):
    demo = subprocess.run(
        [ROOT / "examples/demo.sh"], env=icetow.env, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "dt=2026-08-18" in demo.stderr
    assert "To undo: icetow rollback prod.shop.orders" in demo.stdout
