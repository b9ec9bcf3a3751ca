// A steel steam pipe in mineral wool, in metres.
SetFactory("OpenCASCADE");
Circle(1) = {0, 0, 0, 0.040};
Circle(2) = {0, 0, 0, 0.048};
Circle(3) = {0, 0, 0, 0.100};
Curve Loop(1) = {1}; Curve Loop(2) = {2}; Curve Loop(3) = {2}; Curve Loop(4) = {3};
Plane Surface(1) = {2, 1};
Plane Surface(2) = {4, 3};

Physical Surface("steel") = {1};
Physical Surface("wool") = {2};
Physical Curve("steam") = {1};
Physical Curve("air") = {3};

Mesh.MeshSizeMax = 0.03;
Mesh.MeshSizeFromCurvature = 16;
Mesh.ElementOrder = 3; // cells that follow the circles
