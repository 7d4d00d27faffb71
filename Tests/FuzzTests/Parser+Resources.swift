import NearbyWire

extension Parser {
  static let resources: [Parser] = [messages, manifest, itemList, path]

  private static var report: DeliveryReport {
    var report = DeliveryReport()
    report.noteSkipped(bytes("a/b"), reason: "unreadable")
    report.noteRenamed(bytes("c"), to: bytes("c (1)"))
    report.noteDisplaced(3, to: bytes("Replaced/d"))
    return report
  }

  private static var rawChunk: [UInt8] {
    ResourceMessage.data(DataHeader(encoding: .raw, length: 2, offset: 0, digest: 5)).bytes + [1, 2]
  }

  private static var relayed: [RelayMessage] {
    let id = [UInt8](repeating: 9, count: 32)
    let place = JoinDetails(joinKey: 7, endpoints: [Endpoint(ip: [10, 0, 0, 2], port: 23779)])
    return [
      .proposal(beginsDirectly: true), .ready(passesOn: true), .grant(hop: 300, fellow: id), .revocation,
      .entry(hop: 300, joinKey: 7), .introduction(hop: 300, fellow: id, place), .direct,
      .fault(hop: 300, .wrong),
      .digestRequest([0..<262_144, 262_144..<300_000]), .digests([id, id]), .digests([]),
    ]
  }

  private static var otherMessages: [[UInt8]] {
    var messages: [ResourceMessage] = relayed.map(ResourceMessage.relay)
    messages.append(.excluded([true, false]))
    if let path = try? RelativePath(bytes("app/.env")) {
      messages.append(.strays([Stray(path: path, isFolder: true)]))
    }
    return messages.map(\.bytes) + [rawChunk]
  }

  private static let messages = Parser(
    "transfer-messages",
    samples: [
      ResourceMessage.offer(OfferHeader(id: 1, fingerprint: 2, kind: .files, entryCount: 3)), .entries([1]),
      .data(DataHeader(encoding: .zstd, length: 100, offset: 4096, digest: 5)), .digests([1, 2]),
      .chunks([ChunkDescription(length: 4000, digest: 1)]), .done, .abort(.noSpace, reason: "full"),
      .request(ContentRequest(.bytes, [0..<10, 20..<4000])), .progress(77), .receipt(report),
      .offer(OfferHeader(id: 1, fingerprint: 2, kind: .items, entryCount: 3)),
      .items([ItemIdentity(id: 1, fingerprint: 2)]), .drop(item: 3, .sourceChanged, reason: "changed"),
      .verdicts([ItemVerdict(0, .delivered(report)), ItemVerdict(1, .failed(.noSpace, reason: "full"))]),
      .offer(OfferHeader(id: 1, fingerprint: 2, kind: .update, entryCount: 3)),
      .itemProgress(item: 2, 500), .hold(.paused), .trim(1 << 20), .request(ContentRequest(.check, [5..<9])),
      .steering([]),
      .steering([SteeringEntry(kind: 2, item: 7, version: 9), SteeringEntry(kind: 1, item: nil, version: 0)]),
      .numbered(7, ResourceMessage.progress(77).bytes),
      .links(
        LinkDirections(
          key: 9, wantsOnlyBest: true, interfaces: [[Endpoint(ip: [10, 77, 0, 2], port: 23779)], []])),
    ].map(\.bytes) + otherMessages
  ) { input in
    let message = try input.withUnsafeBytes { try ResourceMessage($0) }
    if case .numbered(_, let inner) = message {
      _ = try inner.withUnsafeBytes { try ResourceMessage(numbered: $0) }
    }
    // A reason that is not UTF-8 grows when it is repaired, and is then cut.
    if case .abort = message { return }
    if case .drop = message { return }
    if case .receipt = message { return }
    if case .verdicts(let verdicts) = message {
      return try require(
        "pages keep every verdict", Array(ItemVerdict.pages(of: verdicts).joined()) == verdicts)
    }
    if case .relay(.digestRequest(let blocks)) = message {
      try require(
        "a block is never cut in more than two", blocks.allSatisfy { (1...2).contains($0.relayBlocks.count) })
    }
    var encoded = message.bytes
    if case .data = message { encoded += input.dropFirst(DataHeader.size) }
    let again = try? encoded.withUnsafeBytes { try ResourceMessage($0) }
    try require("a message survives encoding", again == message)
  }

  private static var pages: [[UInt8]] {
    var manifest = Manifest()
    try? manifest.append(depth: 0, name: bytes("trip"), .init(kind: .folder, permissions: 0o755, seconds: 1))
    try? manifest.append(
      depth: 1, name: bytes("a"), .init(kind: .file, size: 900, permissions: 0o644, seconds: 2))
    try? manifest.append(
      depth: 1, name: bytes("b"), .init(kind: .link, permissions: 0o777, seconds: 3),
      symlinkTarget: bytes("../x"))
    if manifest.count > 1 { manifest.setMark(77, of: 1) }
    return Array(manifest.pages)
  }

  private static let manifest = Parser("manifest", samples: pages) { input in
    var manifest = Manifest()
    try manifest.append(page: input)
    let paths = manifest.indices.map(manifest.path)
    try require("no path is listed twice", Set(paths).count == paths.count)
    for index in manifest.indices {
      try requireInside(paths[index])
      try require(
        "only folders hold entries", manifest.parent(of: index).map { manifest[$0].kind == .folder } ?? true)
      try require("no special mode bits", manifest[index].permissions <= 0o777)
    }
    let covered = manifest.pieces(in: 0..<manifest.totalBytes).reduce(0) { $0 + Int64($1.range.count) }
    try require("the files make up the total", covered == manifest.totalBytes)
  }

  private static let itemList = Parser("item-list", samples: pages.map { $0 + $0 }) { input in
    var list = Manifest(listsItems: true)
    try list.append(page: input)
    for (start, end) in zip(list.roots, list.roots.dropFirst() + [list.count]) {
      var alone = Manifest()
      let isValid = list.pages(of: start..<end).allSatisfy { (try? alone.append(page: $0)) != nil }
      try require("each item is a manifest by itself", isValid && alone.roots == [0])
    }
  }

  private static let path = Parser("path", samples: [bytes("a/b/ç.txt"), bytes("...")]) { input in
    try requireInside(try RelativePath(input).bytes)
  }

  static func requireInside(_ path: [UInt8]) throws {
    let names = path.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
    try require(
      "a path stays inside its folder",
      names.allSatisfy { !["", ".", ".."].map(bytes).contains(Array($0)) && !$0.contains(0) })
  }
}
