import FerryHome
import NearbyPlatform

/// A browser that has the page open, and what has been sent to it.
package final class Visitor: Sendable {
  /// What its page is to show.
  package struct News: Encodable, Sendable {
    package private(set) var version: Int = 0
    fileprivate(set) var handouts: [Handout] = [] { didSet { version += 1 } }
  }

  private static let openHandouts: Int = 16
  /// Those that have ended stay for a while, so that a page which was frozen learns how.
  private static let keptHandouts: Int = 64

  package let sighting: Sighting
  package let news = Watched<News>(News())
  /// Whether the user has vouched for its code, so that its name may stand for it.
  let isConfirmed = Locked<Bool>(false)

  package init(_ sighting: Sighting) { self.sighting = sighting }

  /// Adds a handout, or replaces the one with the same link.
  func show(_ handout: Handout) throws(FerryError) {
    try news.update { (news) throws(FerryError) in
      if let index = news.handouts.firstIndex(where: { $0.link == handout.link }) {
        news.handouts[index] = handout
        return
      }
      guard news.handouts.count(where: \.isOpen) < Self.openHandouts else {
        throw FerryError(.refused, "\(Self.openHandouts) sends are already waiting on that page")
      }
      if news.handouts.count >= Self.keptHandouts,
        let oldest = news.handouts.firstIndex(where: { !$0.isOpen })
      {
        news.handouts.remove(at: oldest)
      }
      news.handouts.append(handout)
    }
  }

  /// For a sender that has gone without a last word.
  func withdraw(_ link: String) {
    news.update { news in
      if let index = news.handouts.firstIndex(where: { $0.link == link && $0.isOpen }) {
        news.handouts[index].state = .withdrawn
      }
    }
  }
}

/// The transport to visitors, as `Resolver` sees it. Any browser can claim any name, so only a code tells which is meant.
package protocol VisitorConfirmer: Transport {
  /// Whether the user vouches for this visitor. It is false in a command that cannot ask, and throws if the user
  /// does not. `isNamedByCode` means that the user has typed the code.
  func confirm(_ visitor: Device, isNamedByCode: Bool) async throws -> Bool
}

/// One load of the page in one browser. Consent that covers it ends with it, and is stored nowhere.
package final class Visit: Sendable {
  let isAccepted = Watched<Bool>(false)

  package init() {}
}

/// Something sent to a visitor. The page fetches the names and the content from the sender, at `link`.
package struct Handout: Codable, Equatable, Sendable {
  package enum State: String, Codable, Sendable { case offered, downloading, delivered, declined, withdrawn }

  let link: String
  package var state: State = .offered
  /// The places of the items that have been downloaded.
  package var taken: [Int] = []

  package init(link: String) { self.link = link }

  var isOpen: Bool { state == .offered || state == .downloading }
}
