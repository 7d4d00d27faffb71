/// Limits the memory that unread messages and unclaimed channels from all strangers take in one node.
///
/// Keys cost nothing to make, so a limit for each peer would not be enough. When the budget is exceeded, the
/// stranger that holds the most is evicted, so that it cannot lock out the rest. `SessionCore` uses the
/// budget under the loop's lock.
final class StrangerBudget {
  private var holdings: [ObjectIdentifier: (membership: Membership, bytes: Int)] = [:]
  private var total: Int = 0

  /// Counts `bytes` against the budget if `membership` is a stranger's. Exceeding the budget ends the
  /// membership that holds the most, which may be this one.
  func charge(_ bytes: Int, to membership: Membership) {
    guard membership.isStranger else { return }
    holdings[ObjectIdentifier(membership), default: (membership, 0)].bytes += bytes
    total += bytes
    // The largest holding is at least as large as this charge, so one eviction is enough.
    guard total > NearbyLimits.strangerBytes, let largest = holdings.values.max(by: { $0.bytes < $1.bytes })
    else { return }
    largest.membership.session.evict(largest.membership)
  }

  func refund(_ bytes: Int, to membership: Membership) {
    guard membership.isStranger, let held = holdings[ObjectIdentifier(membership)]?.bytes else { return }
    holdings[ObjectIdentifier(membership)] = held > bytes ? (membership, held - bytes) : nil
    total -= bytes
  }
}
