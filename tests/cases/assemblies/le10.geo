// A quarter of an elliptic plate with an elliptic hole, in two layers, so that the middle of its rim is an edge.
SetFactory("OpenCASCADE");
Disk(1) = {0, 0, -300, 3250, 2750};
Disk(2) = {0, 0, -300, 2000, 1000};
Rectangle(3) = {0, 0, -300, 4000, 4000};
BooleanDifference(4) = {Surface{1}; Delete;}{Surface{2}; Delete;};
BooleanIntersection(5) = {Surface{4}; Delete;}{Surface{3}; Delete;};
lower() = Extrude {0, 0, 300} {Surface{5};};
Translate {0, 0, 300} {Duplicata {Volume{lower(1)};}}
