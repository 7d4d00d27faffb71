extension Session {
  /// Whether what `peer` makes this node hold must count against a budget that all strangers share.
  package func isStranger(_ peer: Peer) -> Bool { loop.locked { core.link(to: peer)?.isStranger ?? true } }
}
