import Foundation

@testable import FerryKit

extension Parser {
  static let service: [Parser] = [controlRequest, controlReply, probeAnswer]

  private static func lines(_ messages: String...) -> [[UInt8]] {
    messages.map { bytes(#"{"version":2,"message":\#($0)}"#) }
  }

  private static let controlRequest = Parser(
    "control-request",
    samples: lines(
      #"{"status":{"listingAll":false}}"#, #"{"steer":{"action":"pause","selection":{"all":{}}}}"#,
      #"{"steer":{"action":"first","selection":{"names":{"_0":["*.jpg"]}}}}"#,
      #"{"watchPairing":{"revealing":true}}"#, #"{"attendPairing":{"request":"0a"}}"#)
  ) { _ = try ControlLine<ControlRequest, ControlReply>.message(in: Data($0)) }

  private static let transfer = """
    {"id":"60631e","direction":"incoming","name":"a","phase":"active","bytes":5,"total":9,"entryCount":1,\
    "peer":{"id":{"kind":"native","text":"K3F9"},"name":"bob","standing":"trusted","rememberedAddresses":[]}}
    """

  private static let controlReply = Parser(
    "control-reply",
    samples: lines(
      #"{"done":{"names":["a"]}}"#, #"{"event":{"event":{"progress":{"_0":\#(transfer)}}}}"#,
      #"{"entries":{"page":[{"path":[97,47,98],"size":3,"kind":"file","isExecutable":false}]}}"#,
      #"{"failure":{"error":{"status":1,"message":"no"}}}"#)
  ) { input in
    guard case .event(let event) = try ControlLine<ControlReply, ControlRequest>.message(in: Data(input))
    else { return }
    for object in event.jsonLines { try requireHarmless(object.line) }
  }

  private static let probeAnswer = Parser(
    "probe-answer", texts: ["known accept=trusted receiving", "stranger accept=ask pairing later-word"]
  ) { text in
    let answer = try accepted(ProbeAnswer(words: text))
    try require("an answer survives being written again", ProbeAnswer(words: answer.words) == answer)
  }
}
