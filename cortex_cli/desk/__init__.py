"""The paper desk: what an outside agent is told, and how its research is checked and accepted or refused."""
