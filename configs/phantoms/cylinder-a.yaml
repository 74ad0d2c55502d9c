# After the ABAL paper (doi:10.1364/JOSAA.579369): its size, optics at 650 nm and single source.
# The paper does not give its organs' shapes, so these are our own.
cylinder:
  radius_mm: 10
  height_mm: 30
  inclusions:
    - {tissue: liver, centre_mm: [2.5, -2, 10], radii_mm: [3.5, 4.5, 3.5]}
    - {tissue: lung, centre_mm: [2, 4, 21], radii_mm: [2.8, 2.8, 5]}
    - {tissue: lung, centre_mm: [2, -4, 21], radii_mm: [2.8, 2.8, 5]}
    - {tissue: heart, centre_mm: [-3.5, -1.5, 18.5], radii_mm: 2.5}
    - {tissue: bone, centre_mm: [7, 0, 15], radii_mm: [1.2, 1.2, 15], rod: true}
optics:
  muscle: [0.0052, 1.08, 0.0052, 1.08]
  bone: [0.006, 6.009, 0.006, 6.009]
  heart: [0.0083, 1.01, 0.0083, 1.01]
  lung: [0.0133, 1.97, 0.0133, 1.97]
  liver: [0.0329, 0.7, 0.0329, 0.7]
sources:
  - {centre_mm: [-5, -4, 11], radii_mm: 1}
