import Foundation
import Nearby
import NearbyResources

/// The object that a MultipeerConnectivity app calls its manager. It owns the node and the session, and turns what
/// happens there into state and events for a user interface. Each loop in `start` stands for one delegate method.
@MainActor
final class Lobby {
  enum Event {
    case peersChanged(PeerSnapshot)
    case invited(by: Peer)
    case heard(String, from: Peer)
    case progressed(name: String, Transfer.Progress)
    case received(URL, from: Peer)
    case failed(any Error)
  }

  private struct Line: Codable { let text: String }

  private(set) var peers = PeerSnapshot()

  private let node: Node
  private let session: Session
  private let downloads: LocalPath
  private let show: @MainActor (Event) -> Void
  private var invitations: [Invitation] = []

  init(name: String, downloads: URL, show: @escaping @MainActor (Event) -> Void) throws {
    node = try Node.start(.init(service: ServiceType("Nearby-Lobby"), name: name, identity: .generate()))
    session = node.makeSession(encryption: .required)
    self.downloads = try LocalPath(downloads)
    self.show = show
  }

  /// Advertises and browses. The loops end when the node stops.
  func start() async throws {
    let inbox = try await Inbox(at: downloads)
    try await node.advertise(info: ["version": "1"])
    perform { [self] in
      for try await snapshot in session.snapshots {
        peers = snapshot
        show(.peersChanged(snapshot))
      }
    }
    perform { [self] in
      for await invitation in node.invitations {
        invitations = invitations.filter(\.isPending) + [invitation]
        show(.invited(by: invitation.peer))
      }
    }
    perform { [self] in
      for await message in session.messages {
        do { show(.heard(try message.decode(Line.self).text, from: message.sender)) } catch {
          show(.failed(error))
        }
      }
    }
    perform { [self] in
      for await offer in session.offers { receive(offer, into: inbox) }
    }
  }

  func stop() async { await node.stop() }

  func invite(_ peer: Peer) { perform { [session] in try await session.invite(peer) } }

  func answer(_ peer: Peer, accepting: Bool) {
    for invitation in invitations where invitation.peer.id == peer.id {
      if accepting { invitation.accept(into: session) } else { invitation.decline() }
    }
  }

  func say(_ text: String) async throws { try await session.send(encoding: Line(text: text)) }

  func send(_ url: URL, to peer: Peer) throws {
    let file: Resource = .file(at: try LocalPath(url))
    let options = SendOptions(answerTimeout: .seconds(30))
    perform { [self] in try await session.send(file, to: peer, options: options, transfer: watch(file.name)) }
  }

  /// A transfer that a lost link cuts off fails here, and is offered again to be resumed.
  private func receive(_ offer: ResourceOffer, into inbox: Inbox) {
    perform { [self] in
      let arrival: Arrival = try await offer.accept(into: inbox, transfer: watch(offer.name))
      for path in arrival.paths { show(.received(path.url, from: offer.peer)) }
    }
  }

  private func watch(_ name: String) -> Transfer {
    let transfer = Transfer()
    perform { [show, updates = transfer.updates] in
      for await progress in updates { show(.progressed(name: name, progress)) }
    }
    return transfer
  }

  private func perform(_ work: @escaping @MainActor () async throws -> Void) {
    Task {
      do { try await work() } catch { show(.failed(error)) }
    }
  }
}
