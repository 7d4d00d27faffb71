import FerryHome
import NearbyPlatform

/// A browser that has the page open, and the handouts that were sent to it.
///
/// The web gateway creates it and serves its `pageState` to the browser, and `PageServer` adds the handouts.
/// The number of handouts is bounded.
package final class Visitor: Sendable {
  /// What the visitor's page shows. The browser polls for it as JSON.
  package struct PageState: Encodable, Sendable {
    /// A counter that grows with each change, so that a poll can wait for the next change.
    package private(set) var version: Int = 0
    fileprivate(set) var handouts: [Handout] = [] { didSet { version += 1 } }
  }

  /// The most handouts that may be offered or downloading at once.
  private static let openHandouts: Int = 16
  /// The most handouts that are listed. Ended handouts stay listed so that a page which the browser had
  /// suspended still learns their outcome.
  private static let keptHandouts: Int = 64

  package let sighting: Sighting
  package let pageState = Watched<PageState>(PageState())
  /// Whether the user has confirmed this visitor's code. Later sends to the visitor then need no
  /// confirmation.
  let isConfirmed = Locked<Bool>(false)

  package init(_ sighting: Sighting) { self.sighting = sighting }

  /// Adds a handout, or replaces the handout that has the same token. Throws if too many handouts are open.
  func show(_ handout: Handout) throws(FerryError) {
    try pageState.update { (page) throws(FerryError) in
      if let index = page.handouts.firstIndex(where: { $0.link == handout.link }) {
        page.handouts[index] = handout
        return
      }
      guard page.handouts.count(where: \.isOpen) < Self.openHandouts else {
        throw FerryError(.refused, "\(Self.openHandouts) sends are already waiting on that page")
      }
      if page.handouts.count >= Self.keptHandouts,
        let oldest = page.handouts.firstIndex(where: { !$0.isOpen })
      {
        page.handouts.remove(at: oldest)
      }
      page.handouts.append(handout)
    }
  }

  /// Marks the handout with `token` as withdrawn if it is still open, as it is when the sending command ends
  /// without reporting an outcome.
  func withdraw(_ token: String) {
    pageState.update { page in
      if let index = page.handouts.firstIndex(where: { $0.link == token && $0.isOpen }) {
        page.handouts[index].state = .withdrawn
      }
    }
  }
}

/// One load of the page in one browser. The web gateway attaches it to the browser's offers, so that
/// `Admission` can let one answer cover them all. That consent ends with the visit and is never stored.
package final class Visit: Sendable {
  /// Whether the user has accepted all offers of this visit.
  let isAccepted = Watched<Bool>(false)

  package init() {}
}
