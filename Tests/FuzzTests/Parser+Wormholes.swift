import FerryHome
import NearbyPlatform
import NearbyWire

@testable import FerryWormhole

extension Parser {
  static let wormholes: [Parser] = [code, mailboxURL, mailboxReply, agreement, clientMessage, archive]

  private static let code = Parser(
    "wormhole-code",
    texts: ["wormhole receive 7-A b", "wormhole-transfer:7%2Da-b?rendezvous=ws%3A%2F%2Fbox.example%2Fv1"]
  ) { text in
    let code = try WormholeCode(typed: text)
    try require("a code starts with its nameplate", code.text.utf8.starts(with: "\(code.nameplate)-".utf8))
    try require("a nameplate is a number", code.nameplate.utf8.allSatisfy { (0x30...0x39).contains($0) })
  }

  private static let mailboxURL = Parser("mailbox-url", texts: ["ws://box.example:4000/v1", "wss://[::1]"]) {
    let url = try accepted(MailboxURL($0))
    try require("a URL cannot break a request", url.description.utf8.allSatisfy { $0 > 0x20 && $0 < 0x7F })
  }

  private static let mailboxReply = Parser(
    "mailbox-reply",
    samples: [
      #"{"type":"welcome","welcome":{"motd":"hi","your-address":{"ipv4":"192.0.2.1","port":9}}}"#,
      #"{"type":"message","side":"ab","phase":"0","body":"00ff"}"#,
    ].map(bytes)
  ) { input in
    let reply: MailboxReply = try accepted(decoded(input))
    try require(
      "a body has a byte for two digits",
      reply.letter.map { $0.body.count * 2 == reply.body?.utf8.count } ?? true)
    try require(
      "news is safe to print", quoted(reply.welcome?.motd ?? "").unicodeScalars.allSatisfy(isPrintable))
  }

  private static let agreement = Parser(
    "key-agreement", samples: [(try? KeyAgreement(code: "1-a", secret: [2]).message) ?? []]
  ) {
    try require(
      "a key has 32 bytes", try accepted(KeyAgreement(code: "1-a", secret: [3]).key(from: $0)).count == 32)
  }

  private static let hints =
    #"{"hints-v1":[{"type":"direct-tcp-v1","hostname":"128.0.0.1","port":9},"#
    + #"{"type":"relay-v1","hints":[{"type":"direct-tcp-v1","hostname":"r.example","port":4001}]}]}"#

  /// Everything that the other side can send once it is decrypted.
  private static let clientMessage = Parser(
    "wormhole-message",
    samples: [
      #"{"offer":{"message":"hi"}}"#, #"{"offer":{"file":{"filename":"a.b","filesize":9}}}"#,
      #"{"offer":{"directory":{"mode":"zipfile/deflated","dirname":"d","zipsize":9,"numbytes":1,"numfiles":1}}}"#,
      #"{"kind":"call","call":"1","transit":\#(hints)}"#,
      #"{"app_versions":{"ferry":{"version":1,"id":"A","name":"a","intent":"send"}}}"#,
    ].map(bytes)
  ) { input in
    _ = decoded(input) as Wormhole.Versions?
    _ = decoded(input) as MeetingNote?
    let message = try ClientMessage(input)
    try require(
      "no hint leads to this machine", message.transit?.direct.contains(where: \.isLoopback) != true)
    guard let offer = try message.offer.map(ClientOffer.init) else { return }
    try requireInside(offer.name)
    try require("no size is negative", offer.size >= 0 && offer.transitBytes >= 0)
  }

  /// A deflated file, a stored one and an empty folder.
  private static let plainArchive = """
    504b030414000000080000002100600c0150070000005000000003000000612f624b4c4aa42a0400504b0304140000000000
    000021006fdfb906010000000100000003000000612e6363504b030414000000000000002100000000000000000000000000
    02000000652f504b0102140314000000080000002100600c0150070000005000000003000000000000000000000080010000
    0000612f62504b01021403140000000000000021006fdfb90601000000010000000300000000000000000000008001280000
    00612e63504b010214031400000000000000210000000000000000000000000002000000000000000000000080014a000000
    652f504b05060000000003000300920000006a0000000000
    """
  private static let zip64Archive = """
    504b03042d000000080000002100600c0150ffffffffffffffff03001400612f620100100050000000000000000700000000
    0000004b4c4aa42a0400504b01022d032d000000080000002100600c0150ffffffffffffffff030014000000000000000000
    800100000000612f620100100050000000000000000700000000000000504b06062c000000000000002d002d000000000000
    0000000100000000000000010000000000000045000000000000003c00000000000000504b06070000000081000000000000
    0001000000504b05060000000001000100450000003c0000000000
    """

  private static let archive = Parser(
    "zip", samples: [plainArchive, zip64Archive].map { [UInt8](hexadecimal: $0.filter(\.isHexDigit)) ?? [] }
  ) { input in
    let folder = try ZipFolder(named: bytes("d"), archiveBytes: Int64(input.count), offered: (1 << 20, 9)) {
      Array(input.dropFirst(Int($0)).prefix($1))
    }
    let manifest = folder.manifest
    try require("it holds no more than was offered", manifest.totalBytes <= 1 << 20 && manifest.roots == [0])
    for index in manifest.indices {
      try requireInside(manifest.path(of: index))
      var size: Int64 = 0
      try folder.unpack(index) { piece in
        size += Int64(piece.count)
        try require("no file outgrows its size", size <= manifest[index].size)
      }
      try require("each file has its size", size == manifest[index].size)
    }
  }
}
