import NearbyPlatform
import NearbyWire

/// Introduces a session's members to each other, and joins the members that are introduced to this node.
///
/// Of each pair, only the member with the lower ID gets the introduction, so only one of them dials. Every
/// member introduces every newcomer, which completes the mesh even when several members invite at once.
/// `SessionCore` owns the mesh and uses it under the loop's lock.
final class Mesh {
  private struct Member: Hashable {
    let id: PeerID
    let session: UInt64
  }

  /// The secret that admits a peer to the session without an invitation. Only members learn it. It is 0 if
  /// the session makes no introductions.
  let joinKey: UInt64
  private unowned let session: SessionCore
  private var joining: Set<Member> = []
  /// The peers that the application disconnected, oldest first. Introductions do not bring them back.
  private var excluded: [PeerID] = []

  init(session: SessionCore) {
    self.session = session
    joinKey = session.options.introducesMembers ? .random(in: 1 ... .max) : 0
  }

  /// Makes the node listen, so that introduced members can dial it. Does nothing if the session makes no
  /// introductions. If listening fails, some members may stay unconnected to this node.
  func prepare() { if joinKey != 0 { _ = try? session.node.listen(port: 0) } }

  func welcomes(_ id: PeerID) -> Bool { joinKey != 0 && !excluded.contains(id) }

  func exclude(_ id: PeerID) {
    pardon(id)
    excluded = excluded.suffix(NearbyLimits.exclusions - 1) + [id]
  }

  func pardon(_ id: PeerID) { excluded.removeAll { $0 == id } }

  func introduce(_ newcomer: Membership) {
    guard joinKey != 0, let fresh = newcomer.introduction else { return }
    for other in session.memberships where other !== newcomer {
      guard let known = other.introduction else { continue }
      if (other.peer.id, known.session) < (newcomer.peer.id, fresh.session) {
        other.send(.introduce(fresh))
      } else {
        newcomer.send(.introduce(known))
      }
    }
  }

  /// Starts to join the introduced peer, unless it is a member or is being joined already, the application
  /// disconnected it, or it is untrusted. Does nothing if the session is full or makes no introductions.
  func follow(_ introduction: Introduction, from introducer: Membership) {
    guard let id = PeerID(bytes: introduction.id), welcomes(id), introduction.session != session.token,
      session.node.configuration.trust.verdict(on: id) != false,
      !session.memberships.contains(where: { $0.peer.id == id && $0.peer.session == introduction.session }),
      session.memberships.count + joining.count < NearbyLimits.sessionMembers
    else { return }
    let member = Member(id: id, session: introduction.session)
    guard joining.insert(member).inserted else { return }
    let key: UInt64 = introduction.joinDetails.joinKey
    let addresses: [Address] = introducer.addresses(from: introduction.joinDetails.endpoints)
    let plan = OutgoingRequest.Plan(
      purpose: .join(key: key), addresses: addresses, expecting: id)
    Self.startJoining(member, plan, in: session)
  }

  private static func startJoining(_ member: Member, _ plan: OutgoingRequest.Plan, in session: SessionCore) {
    Task {
      await Mesh.join(plan, in: session)
      session.node.loop.locked { _ = session.mesh.joining.remove(member) }
    }
  }

  private static func join(_ plan: OutgoingRequest.Plan, in session: SessionCore) async {
    for attempt in 1...NearbyLimits.joinAttempts {
      do {
        _ = try await session.request(plan, until: .after(NearbyLimits.handshakeTime * 2))
        break
      } catch {
        let code: NearbyError.Code? = (error as? NearbyError)?.code
        guard [.unreachable, .timedOut, .connectionLost].contains(code) else { return }
        _ = try? await session.node.loop.wait(on: session.progress, until: .after(.seconds(attempt))) {
          session.isClosed ? () : nil
        }
      }
    }
  }
}
