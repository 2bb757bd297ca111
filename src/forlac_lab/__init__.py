"""What joins the parts outside the nodes: evaluation, training, importing, bags and studies."""
