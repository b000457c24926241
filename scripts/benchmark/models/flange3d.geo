// A lined, flanged nozzle with a finned collar. Millimetres. Edges are 100 / n long.
//     gmsh -setnumber n 21 flange3d.geo -save -o flange3d.msh
SetFactory("OpenCASCADE");
DefineConstant[ n = 21 ];
e = 1e-3;

Cylinder(1) = {0, 0, 0, 0, 0, 22, 85};
Cone(2) = {0, 0, 22, 0, 0, 28, 56, 44};
Cylinder(3) = {0, 0, 50, 0, 0, 110, 44};
BooleanUnion(4) = { Volume{1}; Delete; }{ Volume{2, 3}; Delete; };
Cylinder(5) = {0, 0, 70, 0, 0, 60, 50};
For i In {0:2}
  Cylinder(10 + i) = {0, 0, 75 + 22 * i, 0, 0, 6, 68};
EndFor
BooleanUnion(6) = { Volume{5}; Delete; }{ Volume{10:12}; Delete; };
BooleanDifference(7) = { Volume{6}; Delete; }{ Volume{4}; };
For i In {0:5}
  Cylinder(20 + i) = {70 * Cos((i + 0.5) * Pi / 3), 70 * Sin((i + 0.5) * Pi / 3), 0, 0, 0, 22, 7};
EndFor
Cylinder(30) = {0, 0, 0, 0, 0, 160, 34};
Cylinder(31) = {0, 0, 0, 0, 0, 160, 28};
BooleanDifference(8) = { Volume{4}; Delete; }{ Volume{20:25}; Delete; };
BooleanDifference(9) = { Volume{8}; Delete; }{ Volume{30}; };
BooleanDifference(32) = { Volume{30}; Delete; }{ Volume{31}; Delete; };
BooleanFragments{ Volume{:}; Delete; }{}

Physical Volume("body") = {9};
Physical Volume("liner") = {32};
Physical Volume("collar") = {7};
Physical Surface("bore") = Surface In BoundingBox{-31, -31, -e, 31, 31, 160 + e};
Physical Surface("seat") = Surface In BoundingBox{-100, -100, -e, 100, 100, e};

Mesh.MeshSizeMax = 100 / n;
Mesh.MeshSizeFromCurvature = 10;
Mesh.ElementOrder = 2;
Mesh.HighOrderOptimize = 1;
Mesh.ScalingFactor = 1e-3;
Mesh.Binary = 1;
Mesh 3;
