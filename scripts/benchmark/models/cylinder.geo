// Schäfer and Turek's cylinder for FEniCSx, in 2D or with `solid` in 3D. Edges are 2 / n long, and shorter near the cylinder.
SetFactory("OpenCASCADE");
DefineConstant[ n = 10, solid = 0 ];
e = 1e-4;

If (solid)
  Box(1) = {0, 0, 0, 2.5, 0.41, 0.41};
  Cylinder(2) = {0.5, 0.2, 0, 0, 0, 0.41, 0.05};
  BooleanDifference(3) = { Volume{1}; Delete; }{ Volume{2}; Delete; };
  Physical Volume("water") = {3};
  Physical Surface("inlet") = Surface In BoundingBox{-e, -1, -1, e, 1, 1};
  Physical Surface("outlet") = Surface In BoundingBox{2.5 - e, -1, -1, 2.5 + e, 1, 1};
  Physical Surface("cylinder") = Surface In BoundingBox{0.4, 0.1, -1, 0.6, 0.3, 1};
Else
  Rectangle(1) = {0, 0, 0, 2.2, 0.41};
  Disk(2) = {0.2, 0.2, 0, 0.05};
  BooleanDifference(3) = { Surface{1}; Delete; }{ Surface{2}; Delete; };
  Physical Surface("water") = {3};
  Physical Curve("inlet") = Curve In BoundingBox{-e, -1, -1, e, 1, 1};
  Physical Curve("outlet") = Curve In BoundingBox{2.2 - e, -1, -1, 2.2 + e, 1, 1};
  Physical Curve("cylinder") = Curve In BoundingBox{0.1, 0.1, -1, 0.3, 0.3, 1};
EndIf

Field[1] = MathEval;
Field[1].F = Sprintf("2 / %g * Min(1, 0.05 + 3 * Sqrt((x - %g)^2 + (y - 0.2)^2))", n, 0.2 + 0.3 * solid);
Background Field = 1;
Mesh.MeshSizeExtendFromBoundary = 0;
Mesh.ElementOrder = 2;
Mesh.Binary = 1;
Mesh 3;
