/// Bounds what all strangers together have sent to a node and its application has not taken.
///
/// Keys cost nothing to make, so a bound for each peer is none. When the budget is spent, the stranger that holds
/// the most is sent away, so one that hoards cannot shut the others out.
final class StrangerBudget {
  private var holdings: [ObjectIdentifier: (membership: Membership, bytes: Int)] = [:]
  private var total: Int = 0

  /// May end `link`, or another.
  func charge(_ bytes: Int, to membership: Membership) {
    guard membership.isStranger else { return }
    holdings[ObjectIdentifier(membership), default: (membership, 0)].bytes += bytes
    total += bytes
    // The largest holding is no smaller than this charge, so one is enough.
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
