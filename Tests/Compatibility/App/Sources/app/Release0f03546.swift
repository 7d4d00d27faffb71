// Uses every public symbol of release 0f03546. It compiled against that release, so it is never edited to fit a change.

import Foundation
import Nearby
import NearbyHTTP
import NearbyResources

func expect(_ condition: Bool, line: UInt = #line) { precondition(condition, line: line) }

func useRelease0f03546(in folder: String) async throws {
  try useValues()
  let service: ServiceType = try ServiceType("compat")
  let stored: Identity = try .stored(at: "\(folder)/key.pem")
  var settings: Node.Configuration = .init(service: service, name: "ada", identity: try .generate())
  settings.trust = .pinned([stored.id])
  settings.encryption = .optional
  (settings.service, settings.name, settings.identity, settings.interfaces) = (
    service, "ada", settings.identity, []
  )
  let adaID: PeerID = settings.identity.id
  let trust: TrustPolicy = .custom { (seen: PeerCertificates) in seen.id == adaID && seen.chain[0] != Data() }
  let other: Node.Configuration = .init(
    service: service, name: "bob", identity: stored, interfaces: [], trust: trust, encryption: .required)

  try await Node.run(settings) { ada in
    try await Node.run(other, isolation: nil) { bob in
      let (here, there): (Session, Session) = try await connect(ada, to: bob)
      try await useMessagesAndStreams(from: here, to: there)
      try await useResources(from: here, to: there, in: folder)
      here.disconnect(bob.peer)
      here.close()
      ada.block(bob.peer.id)
      ada.unblock(bob.peer.id)
      await bob.stopAdvertising()
      await ada.suspend()
      try await ada.resume()
    }
  }
}

private func roundTrip<Value: Codable & Hashable & Sendable & CustomStringConvertible>(_ value: Value) throws
{
  expect(try JSONDecoder().decode([Value].self, from: JSONEncoder().encode([value])) == [value])
}

private func useValues() throws {
  let id: PeerID = try Identity.generate().id
  try roundTrip(id)
  expect(try PeerID(id.description) == id && PeerID(bytes: id.bytes) == id)
  expect(id.description.hasPrefix(id.short) && !(id < id))
  let peer: Peer = Peer(id: id, name: "ada")
  expect(Set([peer, peer]).count == 1 && peer.id == id && peer.name == peer.description)

  let address: Address = try Address("nas.example", defaultPort: 4000)
  try roundTrip(address)
  expect(
    try address == Address(host: address.host, port: address.port) && address == Address("nas.example:4000"))

  let path: Nearby.LocalPath = "a/\(1)"
  expect(
    Set([path, LocalPath(bytes: path.bytes), LocalPath(path.description), .init(stringLiteral: "a/1")]).count
      == 1)
  expect(try Set([ServiceType("compat")]).first?.description == "compat")
  expect(Set([ResourceID(derivedFrom: [1]), ResourceID(derivedFrom: [1]), ResourceID()]).count == 2)
  expect(ResourceID().description.count == 2 * ResourceID().bytes.count)

  do throws(NearbyError) {
    _ = try Identity(keyPEM: "", chainPEM: "")
    expect(false)
  } catch {
    expect(Set([error]).count == 1 && error.code == .identity && error.description == error.message)
  }
  let codes: Set<NearbyError.Code> = [
    .invalidArgument, .identity, .portInUse, .discovery, .unreachable, .timedOut, .untrusted, .declined,
    .encryptionMismatch, .notConnected, .connectionLost, .protocolViolation, .limitExceeded, .cancelled,
    .interrupted,
    .closed, .sourceUnreadable, .sourceChanged, .noSpace, .storage,
  ]
  expect(Set(codes.map(\.description)).count == 20)
  expect(Set<SendOptions.Compression>([.automatic, .off, .zstd, .deflate]).count == 4)
  expect(Set<ReceiveOptions.Conflict>([.rename, .skip, .replace]).count == 3)
  expect(Set<ResourceOffer.Kind>([.files, .stream, .text]).count == 3)
  _ = TrustPolicy.any
}

/// A switch without a default stops compiling when a case is added.
private func switchOver(_ encryption: Encryption, _ delivery: Delivery, _ kind: ResourceEntries.Entry.Kind) {
  switch encryption {
  case .required, .optional, .none: break
  }
  switch delivery {
  case .reliable, .unreliable: break
  }
  switch kind {
  case .file, .folder, .link: break
  }
}

private func connect(_ ada: Node, to bob: Node) async throws -> (Session, Session) {
  let port: UInt16 = try bob.listen(port: 0)
  let ticket: Ticket = try Ticket(bob.ticket.description)
  try roundTrip(ticket)
  expect(bob.port == port && ticket.id == bob.peer.id)
  let _: AsyncStream<Void> = ada.networkChanges

  try await bob.advertise(info: ["room": "7"])
  let discoveries: Discoveries = ada.browse()
  var iterator: Discoveries.AsyncIterator = discoveries.makeAsyncIterator()
  let found: DiscoveredPeer
  switch try await iterator.next()! as DiscoveryEvent {
  case .found(let peer), .updated(let peer), .lost(let peer): found = peer
  }
  expect(found.peer == bob.peer && found.info == ["room": "7"] && !found.addresses.isEmpty)

  var options: Session.Options = .init(
    reconnects: false, introducesMembers: false, reconnectionTimeout: .seconds(1))
  (options.reconnects, options.introducesMembers, options.reconnectionTimeout) = (true, true, .seconds(60))
  let (here, there): (Session, Session) = (ada.makeSession(options), bob.makeSession())
  Task {
    for await invitation: Invitation in bob.invitations {
      expect(invitation.isPending && invitation.peer == ada.peer && !invitation.address.host.isEmpty)
      switch invitation.context {
      case Data("join".utf8): expect(invitation.accept(into: there))
      case Data("spam".utf8): invitation.block()
      default: invitation.decline(reason: "no")
      }
      await invitation.waitUntilSettled()
    }
  }
  expect((try? await ada.makeSession().invite(ticket, context: Data(), timeout: .seconds(30))) == nil)
  expect((try? await ada.makeSession().invite(addresses: ticket.addresses, expecting: nil)) == nil)
  expect(try await here.invite(found, context: Data("join".utf8), timeout: .seconds(30)) == bob.peer)

  let events: Incoming<PeerEvent> = there.events.makeAsyncIterator()
  while let event = await events.next() {
    switch event.state {
    case .connecting: continue
    case .connected: expect(event.peer == ada.peer && here.address(of: bob.peer) != nil)
    case .notConnected(let error): throw error
    }
    break
  }
  async let code: String = here.pairingCode(with: bob.peer)
  let otherCode: String = try await there.pairingCode(with: ada.peer, timeout: .seconds(30))
  expect(try await code == otherCode)
  return (here, there)
}

private func useMessagesAndStreams(from here: Session, to there: Session) async throws {
  let bob: Peer = here.connectedPeers[0]
  try await here.send(Data("1".utf8))
  try await here.send(encoding: 2, to: [bob], delivery: .reliable)
  let first: Message = await there.messages.next()!
  expect(
    try first.decode(Int.self) == 1 && first.sender.name == "ada"
      && first.data.count < first.delivery.sizeLimit)
  expect(try await there.messages.next()?.decode() == 2)
  try await here.send(Data(), to: nil, delivery: .unreliable)

  let near: ByteStream = try await here.openStream(named: "log", to: bob)
  try await near.write(Data([1]))
  near.finish()
  let far: ByteStream = await there.streams.next()!
  for try await data in far { try await far.write(data) }
  far.finish()
  expect(try await near.read() == Data([1]) && far.name == "log" && near.peer == bob)
  expect(try await near.makeAsyncIterator().next() == nil)
  near.close()
}

private func useResources(from here: Session, to there: Session, in folder: String) async throws {
  let bob: Peer = here.connectedPeers[0]
  try "hello".write(toFile: "\(folder)/a.txt", atomically: false, encoding: .utf8)
  let inbox: Inbox = try await Inbox(at: "\(folder)/inbox", journal: "\(folder)/journal.db")
  let offers: AsyncStream<ResourceOffer> = there.offers
  var iterator: AsyncStream<ResourceOffer>.Iterator = offers.makeAsyncIterator()

  var file: Resource = .file(at: "\(folder)/a.txt", named: "b.txt")
  file.id = ResourceID()
  var sending: SendOptions = SendOptions(compression: .zstd, limit: RateLimit(bytesPerSecond: 1_000_000))
  (sending.compression, sending.limit) = (
    .off, sending.limit.map { RateLimit(bytesPerSecond: $0.bytesPerSecond) }
  )
  var receiving: ReceiveOptions = ReceiveOptions(onConflict: .skip, trustsSender: true)
  (receiving.onConflict, receiving.trustsSender) = (.rename, false)
  let transfer: Transfer = Transfer()
  let _: AsyncStream<Transfer.Progress> = transfer.updates
  transfer.pause()
  transfer.resume()
  let sent: Task<Receipt, any Error> = Task { [file, sending] in
    try await here.send(file, to: bob, options: sending, transfer: transfer)
  }
  let offer: ResourceOffer = await iterator.next()!
  expect(offer.id == file.id && offer.name == file.name && offer.kind == .files && offer.totalBytes == 5)
  let entry: ResourceEntries.Entry = offer.entries[offer.entries.startIndex]
  expect(offer.peer.name == "ada" && offer.entries.endIndex == 1 && entry.path == "b.txt" && entry.size == 5)
  switchOver(.none, .reliable, entry.kind)
  expect(await !inbox.hasAccepted(offer))
  let arrival: Arrival = try await offer.accept(into: inbox, options: receiving, transfer: Transfer())
  expect(
    arrival.paths == ["\(inbox.path)/b.txt"] && arrival.bytes == 5 && arrival.text == nil && !arrival.isRepeat
  )
  let receipt: Receipt = try await sent.value
  expect(receipt.isComplete && receipt.bytes == 5 && receipt.identicalCount + arrival.identicalCount == 0)
  expect(Set(receipt.skipped + arrival.skipped).map { (one: Omission) in (one.path, one.reason) }.isEmpty)
  expect(Set(receipt.renamed + arrival.renamed).map { (one: Rename) in (one.path, one.newName) }.isEmpty)
  let progress: Transfer.Progress = transfer.progress
  expect(progress.hasStarted && progress.bytes == 5 && progress.total == 5 && progress != Transfer().progress)

  Task { try await here.send(.text("hi"), to: bob) }
  expect(try await iterator.next()?.accept(into: inbox).text == "hi")

  let bytes: AsyncStream<Data> = AsyncStream { continuation in
    continuation.yield(Data([7]))
    continuation.finish()
  }
  Task { try await here.send(.bytes(bytes, named: "seven"), to: bob) }
  try await iterator.next()?.accept(transfer: Transfer(), writingTo: { expect($0 == Data([7])) })

  async let declined: Receipt? = try? here.send(.files(at: ["\(folder)/a.txt"]), to: bob)
  await iterator.next()?.decline(reason: "no")
  expect(await declined == nil)

  let withdrawn: Transfer = Transfer()
  Task { try await here.send(.text("never mind"), to: bob, transfer: withdrawn) }
  let last: ResourceOffer = await iterator.next()!
  withdrawn.cancel()
  await last.waitUntilWithdrawn()
  await inbox.removePartials(olderThan: .zero)

  let name: String? = try? await Resource.fetching(
    "not a URL", named: "x", in: "\(folder)", progress: { (_: Int64) in }, isolation: nil, { $0.name })
  expect(name == nil)
}
