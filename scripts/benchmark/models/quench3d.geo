// A steel hub with a bore and a flange. Millimetres. Edges are 100 / n long.
//     gmsh -setnumber n 27 quench3d.geo -save -o quench3d.msh
SetFactory("OpenCASCADE");
DefineConstant[ n = 27 ];

Cylinder(1) = {0, 0, 0, 0, 0, 20, 70};
Cylinder(2) = {0, 0, 20, 0, 0, 60, 40};
Cylinder(3) = {0, 0, 0, 0, 0, 80, 18};
BooleanUnion(4) = { Volume{1}; Delete; }{ Volume{2}; Delete; };
BooleanDifference(5) = { Volume{4}; Delete; }{ Volume{3}; Delete; };

Physical Volume("hub") = {5};
Physical Surface("bore") = Surface In BoundingBox{-19, -19, -1, 19, 19, 81};

Mesh.MeshSizeMax = 100 / n;
Mesh.ElementOrder = 2;
Mesh.HighOrderOptimize = 1;
Mesh.ScalingFactor = 1e-3;
Mesh.Binary = 1;
Mesh 3;
