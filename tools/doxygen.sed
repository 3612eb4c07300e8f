# Doxygen takes the whole line of a @name as its title; the headers open a group on one line.
s/(@name [^.]*)\./\1\n/
