mod changex;
